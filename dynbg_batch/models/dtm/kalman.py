"""The likelihood of a volume under a dynamic texture.

With C'C = I and R = rI, it splits exactly into a Kalman filter on the n coordinates C'(y - mean), and the
energy that lies outside C. The filter's covariances do not depend on the data, so they are worked out once.
"""

import math

from dynbg_batch.models.dtm.algebra import ADD, SET, SUBTRACT, inverse_cholesky, log, multiply, scale
from dynbg_batch.models.dtm.matrices import Block, Matrix, split
from dynbg_batch.models.dtm.state import Sizes, component_shapes
from dynbg_batch.models.jit import helper, inline
from dynbg_batch.models.lanes import any_lane, splat, where

COST, DISTANCE, RESIDUAL, LOG_DETERMINANT = range(4)
"""The rows of a score. The cost, -log p, is half the sum of the others and of m τ log 2π.

The distance is the squared Mahalanobis distance within the subspace; the residual is the energy outside it, over r.
"""

shapes = inline(component_shapes)


@helper
def prepare_filter(record: Block, sizes: Sizes, work: Block) -> None:
    """Cache the gains and the determinant that follow from a component's A, Q, S and r."""
    m, n, _, frames, _ = sizes
    component, _ = split(record, shapes(sizes))
    (covariance, scaled), _ = split(work, ((n, n), (n, n)))
    noise = component.noise[0, 0]
    log_determinant = frames * (m - n) * log(noise)
    scale(component.transition, noise, scaled)
    scale(component.initial_covariance, splat(1), covariance)
    for t in range(frames):
        whitening, gain = component.whitening[t * n : t * n + n], component.gain[t * n : t * n + n]
        log_determinant += inverse_cholesky(covariance, noise, whitening)
        # The filtered covariance is r I - r² W'W, so the next predicted one is Q + r A A' - G G' with G = r A W'.
        multiply(scaled, whitening.T, gain, SET)
        scale(component.state_noise, splat(1), covariance)
        multiply(scaled, component.transition.T, covariance, ADD)
        multiply(gain, gain.T, covariance, SUBTRACT)
    component.log_determinant[0, 0] = log_determinant


@helper
def score(record: Block, sizes: Sizes, patches: Matrix, out: Matrix, work: Block) -> None:
    """Score each run of τ frames in `patches` (time, m) under one component, into the columns of `out` (4, volumes).

    Lanes that do not use the component get an infinite cost, and other rows that mean nothing.
    """
    m, n, _, frames, _ = sizes
    length = len(patches)
    volumes = length - frames + 1
    component, _ = split(record, shapes(sizes))
    used = component.weight[0, 0] > 0
    if not any_lane(used):
        for v in range(volumes):
            out[COST, v] = splat(math.inf)
        return

    (centred, outside, states, innovations, whitened), _ = split(
        work, ((3, m), (1, length), (length, n), (volumes, n), (volumes, n))
    )
    directions = component.basis[:n].T
    for i in range(0, length, 3):  # three frames at a time stay in the first-level cache
        j, k = min(i + 1, length - 1), min(i + 2, length - 1)
        first = second = third = splat(0)
        for p in range(m):
            mean = component.mean[0, p]
            a, b, c = patches[i, p] - mean, patches[j, p] - mean, patches[k, p] - mean
            centred[0, p], centred[1, p], centred[2, p] = a, b, c
            first, second, third = first + a * a, second + b * b, third + c * c
        outside[0, i], outside[0, j], outside[0, k] = first, second, third
        multiply(centred, directions, states[i : i + 3], SET)

    precision = 1 / component.noise[0, 0]
    for i in range(length):
        energy = outside[0, i]
        for p in range(n):
            energy -= states[i, p] * states[i, p]
        outside[0, i] = where(energy > 0, energy * precision, 0)

    for t in range(frames):
        for v in range(volumes):
            for p in range(n):
                innovations[v, p] = states[v + t, p] - (splat(0) if t else component.initial_mean[0, p])
        if t:
            multiply(states[t - 1 :], component.transition.T, innovations, SUBTRACT)
            multiply(whitened, component.gain[t * n - n :].T, innovations, ADD)
        multiply(innovations, component.whitening[t * n :].T, whitened, SET)
        for v in range(volumes):
            distance = out[DISTANCE, v] if t else splat(0)
            for p in range(n):
                distance += whitened[v, p] * whitened[v, p]
            out[DISTANCE, v], out[RESIDUAL, v] = distance, (out[RESIDUAL, v] if t else splat(0)) + outside[0, v + t]

    log_determinant = component.log_determinant[0, 0]
    constant = log_determinant + m * frames * math.log(2 * math.pi)
    for v in range(volumes):
        out[COST, v] = where(used, 0.5 * (out[DISTANCE, v] + out[RESIDUAL, v] + constant), math.inf)
        out[LOG_DETERMINANT, v] = log_determinant
