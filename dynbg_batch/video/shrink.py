"""Reducing a plane by a whole factor: the mean of each square, several times cheaper than FFmpeg's general scaler."""

import numpy as np
from numpy import uint8, uint16, uint32, uint64

from dynbg_batch.models.data import Bytes
from dynbg_batch.models.jit import kernel


def shrink(rows: Bytes, width: int, scale: int, target: Bytes) -> None:
    """Fill `target` from the first `width` columns of `rows`. Squares that pass the edge repeat it."""
    result = target if target.flags.c_contiguous else np.empty(target.shape, np.uint8)
    rows.flags.writeable = False  # one type, so one compilation
    _shrink(rows, width, scale, result, np.empty(max(result.shape[1] * scale, width), np.uint16))
    if result is not target:
        target[:] = result


@kernel
def _shrink(rows: Bytes, width: int, scale: int, result: Bytes, sums: np.ndarray) -> None:
    # Unsigned indices spare numba the test for negative ones, which would keep it from using vectors.
    columns, one = uint64(result.shape[1]), uint64(1)
    share = np.float32(1 / scale**2)
    for y in range(result.shape[0]):
        out = result[y]
        for x in range(uint64(width)):
            sums[x] = 0
        for step in range(scale):
            row = rows[min(y * scale + step, len(rows) - 1)]
            for x in range(uint64(width)):
                sums[x] += row[x]
        for x in range(width, len(sums)):
            sums[x] = sums[width - 1]
        if scale == 2:
            for x in range(columns):
                out[x] = uint16(sums[x + x] + sums[x + x + one] + uint16(2)) >> uint16(2)
        elif scale == 4:
            for x in range(columns):
                at = x * uint64(4)
                total = sums[at] + sums[at + one] + sums[at + uint64(2)] + sums[at + uint64(3)]
                out[x] = uint16(total + uint16(8)) >> uint16(4)
        else:
            for x in range(columns):
                total = uint32(0)
                for step in range(uint64(scale)):
                    total += sums[x * uint64(scale) + step]
                out[x] = uint8(np.float32(total) * share + np.float32(0.5))
