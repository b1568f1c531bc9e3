"""Reducing planes by whole factors: the mean of each box, several times cheaper than FFmpeg's general scaler."""

import numpy as np
from numpy import float32, int32, uint8, uint16, uint64

from dynbg_batch.models.data import Bytes
from dynbg_batch.models.jit import inline, kernel


def shrink(planes: Bytes, width: int, box: tuple[int, int], target: Bytes, gain: float = 1, offset: float = 0) -> None:
    """Fill `target` with gain * mean + offset of the first `width` columns. Boxes past the edge repeat it."""
    down, across = box
    result = target if target.flags.c_contiguous else np.empty(target.shape, np.uint8)
    sums = np.empty(max(result.shape[2] * across, width), np.uint16)
    planes = np.ascontiguousarray(planes).view()
    planes.flags.writeable = False  # one type, so one compilation
    _shrink(planes, width, down, across, float32(gain / (down * across)), float32(offset + 0.5), result, sums)
    if result is not target:
        target[:] = result


@kernel
def _shrink(
    planes: Bytes, width: int, down: int, across: int, gain: float32, offset: float32, result: Bytes, sums: np.ndarray
) -> None:
    for t in range(len(result)):
        for y in range(result.shape[1]):
            _add_down(planes[t], y * down, down, width, sums)
            if across == 1:  # the compiler uses vectors only where it knows the width
                _add_across(sums, 1, gain, offset, result[t, y])
            elif across == 2:
                _add_across(sums, 2, gain, offset, result[t, y])
            elif across == 4:
                _add_across(sums, 4, gain, offset, result[t, y])
            elif across == 8:
                _add_across(sums, 8, gain, offset, result[t, y])
            else:
                _add_across(sums, across, gain, offset, result[t, y])


@inline
def _add_down(rows: Bytes, top: int, down: int, width: int, sums: np.ndarray) -> None:
    # Unsigned indices spare numba the test for negative ones, which would keep it from using vectors.
    row = rows[top]
    for x in range(uint64(width)):
        sums[x] = row[x]
    for step in range(1, down):
        row = rows[min(top + step, len(rows) - 1)]
        for x in range(uint64(width)):
            sums[x] += uint16(row[x])
    for edge in range(width, len(sums)):
        sums[edge] = sums[width - 1]


@inline
def _add_across(sums: np.ndarray, across: int, gain: float32, offset: float32, out: Bytes) -> None:
    for x in range(uint64(len(out))):
        total = int32(0)
        for step in range(uint64(across)):
            total = int32(total + sums[x * uint64(across) + step])
        out[x] = uint8(int32(float32(total) * gain + offset))
