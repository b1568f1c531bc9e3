"""What a mixture keeps, and where. Importing this does not import numba."""

from typing import Any, NamedTuple

import numpy as np

from dynbg_batch.models.data import Floats

_LANES = 16

ALL, FIRST, LAST, LAG = range(4)
"""The second moments: y y' summed over a volume's frames, of its first, of its last, and y(t) y(t-1)' summed.

The paper's sums over all frames but the last, and over all but the first, are differences of these.
"""


class Sizes(NamedTuple):
    patch: int  # m: values in one frame of a volume
    states: int  # n
    rank: int  # q: directions in which statistics are kept, from n to m. With m, they are exact.
    frames: int  # τ: frames in a volume
    components: int  # K


class Component(NamedTuple):
    """The matrices of one dynamic texture, in the order in which they lie in its record."""

    weight: Any  # zero until the component is first used
    noise: Any  # r
    log_determinant: Any  # of a volume's covariance
    mean: Any
    basis: Any  # D', whose first n rows are C'. Exact statistics need C' alone.
    transition: Any  # A
    state_noise: Any  # Q
    initial_mean: Any  # μ
    initial_covariance: Any  # S
    whitening: Any  # for each frame of a volume, what gives the Kalman filter's innovation unit covariance
    gain: Any  # for each frame, what the whitened innovation takes off the next prediction
    ridge: Any  # what is left of a new component's σ
    energy: Any  # the trace of ALL, with what truncation to q directions has dropped
    moments: Any  # the four second moments, one below the other, and ξ' as the last row


def component_shapes(sizes: Sizes) -> Component:
    m, n, q, frames, _ = sizes
    one, square, each_frame = (1, 1), (n, n), (frames * n, n)
    basis, moments = (n if q == m else q, m), (4 * q + 1, q)
    return Component(
        one, one, one, (1, m), basis, square, square, (1, n), square, each_frame, each_frame, one, one, moments
    )


def record_length(sizes: Sizes) -> int:
    return sum(rows * columns for rows, columns in component_shapes(sizes))


def location_bytes(sizes: Sizes) -> int:
    return 4 * sizes.components * record_length(sizes)


class Mixtures(NamedTuple):
    sizes: Sizes
    records: Floats  # (groups, components, record, lanes): all that a checkpoint needs
    work: Floats  # (length, lanes)


def aligned_zeros(*shape: int) -> Floats:
    """Vectors that straddle two cache lines take twice as long to load."""
    size = int(np.prod(shape))
    block = np.zeros(size + _LANES, np.float32)
    start = -block.ctypes.data // 4 % _LANES
    return block[start : start + size].reshape(shape)


def allocate(sizes: Sizes, groups: int, longest_run: int) -> Mixtures:
    """Unlearned mixtures, with the work space to learn from or score `longest_run` frames in one call."""
    m, n, q, frames, _ = sizes
    if not 0 <= n <= q <= m:
        raise ValueError(f"a dynamic texture needs 0 <= states <= rank <= patch values, not {n}, {q} and {m}")
    record, span, run = record_length(sizes), min(q + frames, m), max(longest_run, frames, 3)
    work = record + run * (m + 2 * span + 4 * n + 4) + span * (m + 13 * span + 16) + 16
    return Mixtures(sizes, aligned_zeros(groups, sizes.components, record, _LANES), aligned_zeros(work, _LANES))


def matrices_of(record: Floats, sizes: Sizes) -> Component:
    """Views (rows, columns, ...) of a record (length, ...)."""
    shapes = component_shapes(sizes)
    parts = np.split(record, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
    return Component(*(part.reshape(*shape, *record.shape[1:]) for part, shape in zip(parts, shapes, strict=True)))


def by_location(mixtures: Mixtures, locations: Any) -> Component:
    """Copies of the matrices at `group * 16 + lane`, each shaped (*locations.shape, components, rows, columns)."""
    groups, lanes = np.divmod(locations, _LANES)
    records = np.moveaxis(mixtures.records[groups, :, :, lanes], -1, 0)
    return Component(*(np.moveaxis(part, (0, 1), (-2, -1)) for part in matrices_of(records, mixtures.sizes)))
