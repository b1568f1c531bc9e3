"""The SILK paper's synthetic sequences. It gives their kinds, and none of their numbers."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from dynbg_batch.models.data import Floats

WARM_UP, COUNTED = 100, 1000  # ILK starts from f = 0, and would be charged for that alone
LENGTH = WARM_UP + COUNTED
FOREGROUND_SHARE = 0.05
DEVIATION = 5.0  # of every Gaussian, so that values are like grey levels

_BACKGROUND = np.array([[-4.0, 0], [4, 0]])  # means, in deviations
_JUMP_EVERY = 200


class Runs(NamedTuple):
    samples: Floats  # (time, runs, 2)
    foreground: np.ndarray  # (time, runs), after the warm-up


def _run(seed: int, distance: float, motion: str, separable: bool) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    means = np.concatenate([_BACKGROUND, _BACKGROUND + np.array([[0, distance], [0, -distance]])])
    shares = np.repeat([1 - FOREGROUND_SHARE, FOREGROUND_SHARE], 2) / 2
    source = random.choice(4, 2 * LENGTH, p=shares)
    points, foreground = means[source] + random.normal(size=(2 * LENGTH, 2)), source >= 2
    if separable:  # drop what the Bayes classifier gets wrong
        densities = np.log(shares) - 0.5 * ((points[:, None] - means) ** 2).sum(axis=2)
        right = (logsumexp(densities[:, 2:], axis=1) > logsumexp(densities[:, :2], axis=1)) == foreground
        points, foreground = points[right], foreground[right]

    time = np.arange(LENGTH)
    headings = random.uniform(0, 2 * np.pi, LENGTH // _JUMP_EVERY + 1)
    steps = np.stack([np.cos(headings), np.sin(headings)], axis=1)
    offsets = {
        "stationary": 0,
        "drifting": 0.03 * time[:, None] * steps[0],
        "jumping": 8 * np.cumsum(steps, axis=0)[time // _JUMP_EVERY],
    }
    return DEVIATION * (points[:LENGTH] + offsets[motion]), foreground[WARM_UP:LENGTH]


def runs(seeds: range, distance: float, motion: str, separable: bool) -> Runs:
    """Each foreground Gaussian lies `distance` deviations from a background one, and moves with it."""
    samples, foreground = zip(*(_run(seed, distance, motion, separable) for seed in seeds), strict=True)
    return Runs(np.stack(samples, axis=1).astype(np.float32), np.stack(foreground, axis=1))
