"""ILK and SILK as the paper states them, in float64, for a batch of locations. It shares no code with the product."""

import numpy as np


def kernel(a, b, bandwidth):
    return np.exp(-0.5 * (((a - b) / bandwidth) ** 2).sum(-1))


def run(samples, bandwidth, damping, cutoff, buffer=None):
    """f(x) before each of (time, locations, dimensions) samples, and each weight as it was when computed.

    Without a buffer this is ILK.
    """
    length, locations, dimensions = samples.shape
    weights, supports = np.zeros((locations, buffer or length)), np.zeros((locations, buffer or length, dimensions))
    values, computed, everywhere = [], [], np.arange(locations)
    for sample in samples.astype(float):
        values.append((weights * kernel(supports, sample[:, None], bandwidth)).sum(1))
        computed.append(np.clip(1 - (1 - damping) * values[-1], 0, (1 - damping) * cutoff))
        weights *= 1 - damping
        lightest = weights.argmin(1)
        heavier = computed[-1] > weights[everywhere, lightest]
        weights[heavier, lightest[heavier]], supports[heavier, lightest[heavier]] = (
            computed[-1][heavier],
            sample[heavier],
        )
    return np.array(values), np.array(computed)
