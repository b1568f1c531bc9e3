"""From volumes to sufficient statistics, and from those to a dynamic texture's parameters."""

from dynbg_batch.models.dtm.algebra import (
    ADD,
    SET,
    SUBTRACT,
    TINY,
    inverse_cholesky,
    leading_eigenvectors,
    multiply,
    orthonormalize,
    scale,
)
from dynbg_batch.models.dtm.kalman import shapes
from dynbg_batch.models.dtm.matrices import Block, Matrix, split
from dynbg_batch.models.dtm.state import ALL, FIRST, LAG, LAST, Sizes
from dynbg_batch.models.jit import helper
from dynbg_batch.models.lanes import Vector, maximum, splat

_POWER_STEPS = 3
_RESOLUTION = 1e-6  # a variance below this share of the total is lost in float32's rounding


@helper
def absorb(
    record: Block, sizes: Sizes, patches: Matrix, weights: Matrix, step: int, keep: Vector, floor: Vector, work: Block
) -> None:
    """Multiply a component's statistics by `keep`, add volumes to them, and estimate its parameters again.

    Volume v starts at frame `v * step` and has weight `weights[0, v]`. With `keep`, the weights sum to one.
    Many volumes give (45), and one gives (50).
    """
    m, _, q, frames, _ = sizes
    length, exact, span = len(patches), q == m, min(q + frames, m)
    component, _ = split(record, shapes(sizes))
    kept = len(component.basis)
    (shares, centred, directions, coordinates, weighted, moments, rotation, half, reduced), work = split(
        work,
        (
            (4, length),
            (length, m),
            (span, m),
            (length, span),
            (length, span),
            (4 * span + 1, span),
            (kept, span),
            (kept, span),
            (4 * kept + 1, kept),
        ),
    )

    # How much each frame counts in each moment.
    scale(shares[:0], keep, shares)
    for v in range(weights.shape[1]):
        weight = weights[0, v]
        shares[FIRST, v * step] += weight
        shares[LAST, v * step + frames - 1] += weight
        for t in range(frames):
            shares[ALL, v * step + t] += weight
            if t:
                shares[LAG, v * step + t] += weight

    mean, energy = component.mean, keep * component.energy[0, 0]
    scale(mean, keep * frames, mean)
    multiply(shares[:1], patches, mean, ADD)
    scale(mean, splat(1 / frames), mean)
    for t in range(length):
        squares = splat(0)
        for p in range(m):
            centred[t, p] = value = patches[t, p] - mean[0, p]
            squares += value * value
        energy += shares[ALL, t] * squares
    component.energy[0, 0] = maximum(energy, TINY)

    if exact:
        coordinates, moments = centred, component.moments
    else:
        # The old basis and one volume's frames span all of Z in (55), so its SVD can be taken in their coordinates.
        # Many volumes span more, and power steps turn the directions towards the leading ones.
        scale(component.basis, splat(1), directions)
        scale(centred[: span - q], splat(1), directions[q:])
        for steps_left in range(_POWER_STEPS if length > frames else 0, -1, -1):
            orthonormalize(directions)
            multiply(centred, directions.T, coordinates, SET)
            if steps_left:
                for t in range(length):
                    scale(coordinates[t : t + 1], shares[ALL, t], weighted[t : t + 1])
                multiply(weighted.T, centred, directions, SET)

    for moment in range(4):
        total, lag = moments[moment * span : moment * span + span], int(moment == LAG)
        scale(component.moments[moment * q : moment * q + q], keep, total)
        for t in range(length):
            for p in range(span):
                weighted[t, p] = shares[moment, t] * coordinates[t, p]
        multiply(weighted[lag:].T, coordinates, total, ADD)
        if moment == ALL:
            leading_eigenvectors(total, rotation, work)  # (20), (56)
        multiply(rotation, total, half, SET)
        multiply(half, rotation.T, reduced[moment * kept : moment * kept + kept], SET)  # (63)
    first_sum = moments[4 * span :]
    scale(component.moments[4 * q :], keep, first_sum)
    multiply(shares[FIRST:], coordinates, first_sum, ADD)
    multiply(first_sum, rotation.T, reduced[4 * kept :], SET)

    if exact:
        scale(rotation, splat(1), component.basis)
    else:
        multiply(rotation, directions, component.basis, SET)
        scale(reduced, splat(1), component.moments)
    _estimate(record, sizes, reduced, floor, work)


@helper
def _estimate(record: Block, sizes: Sizes, moments: Matrix, floor: Vector, work: Block) -> None:
    """(43) and (66), from moments in the coordinates of the component's basis."""
    m, n, _, frames, _ = sizes
    component, _ = split(record, shapes(sizes))
    (earlier, whitening, explained), _ = split(work, ((n, n), (n, n), (n, n)))
    kept, ridge, energy = moments.shape[1], component.ridge[0, 0], component.energy[0, 0]
    initial_mean, state_noise = moments[4 * kept], component.state_noise
    outside = energy + (m - n) * ridge
    for i in range(n):
        component.initial_mean[0, i] = initial_mean[i]
        outside -= moments[i, i]
        for j in range(n):
            whole, first, diagonal = moments[i, j], moments[FIRST * kept + i, j], ridge * int(i == j)
            earlier[i, j] = whole - moments[LAST * kept + i, j] + diagonal
            state_noise[i, j] = whole - first + diagonal
            component.initial_covariance[i, j] = first - initial_mean[i] * initial_mean[j] + diagonal
    component.noise[0, 0] = maximum(outside / (m * frames), maximum(floor, _RESOLUTION / frames * energy))

    inverse_cholesky(earlier, _RESOLUTION * energy + 1e-6 * floor, whitening)
    multiply(moments[LAG * kept :, :n], whitening.T, explained, SET)
    multiply(explained, whitening, component.transition, SET)
    multiply(explained, explained.T, state_noise, SUBTRACT)
    scale(state_noise, splat(1 / max(frames - 1, 1)), state_noise)
