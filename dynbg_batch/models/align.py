"""A tile's frames as the models see them: camera shake and changes of light undone, chroma at full size."""

import numpy as np

from dynbg_batch.models.data import Box, Bytes, Frames
from dynbg_batch.models.jit import inline, kernel
from dynbg_batch.models.lanes import LANES, Vector, clip, load, rows_of, shuffler, store

_doubled_from_even = shuffler([lane // 2 for lane in range(LANES)])
_doubled_from_odd = shuffler([(lane + 1) // 2 for lane in range(LANES)])


@inline
def _load_clamped(line: Bytes, x: int, spare: Bytes) -> Vector:
    if 0 <= x <= len(line) - LANES:
        return load(line, x)
    for lane in range(LANES):
        spare[lane] = line[min(max(x + lane, 0), len(line) - 1)]
    return load(spare, 0)


@kernel
def _align(luma: Bytes, chroma: Bytes, conditions: np.ndarray, top: int, left: int, out: Bytes, spare: Bytes) -> None:
    for t in range(len(out)):
        now = conditions[t]
        start = left + now["shift"][1]
        for y in range(out.shape[2]):
            row = min(max(top + now["shift"][0] + y, 0), luma.shape[1] - 1)
            line, gain, offset = luma[t, row], now["gain"][0], now["offset"][0] + 0.5
            for x in range(0, out.shape[3], LANES):
                store(clip(_load_clamped(line, start + x, spare) * gain + offset, 16, 235), out, t, 0, y, x)
            for channel in (1, 2):
                line, gain, offset = chroma[t, channel - 1, row >> 1], now["gain"][channel], now["offset"][channel]
                for x in range(0, out.shape[3], LANES):
                    values = clip(_load_clamped(line, (start + x) >> 1, spare) * gain + (offset + 0.5), 0, 255)
                    doubled = _doubled_from_odd(values, values) if start & 1 else _doubled_from_even(values, values)
                    store(doubled, out, t, channel, y, x)


def align(frames: Frames, padded: Box, conditions: np.ndarray, corner: tuple[int, int], out: Bytes) -> None:
    """Fill `out` (time, 3, rows, columns), whose top left pixel is `corner`, from frames that cover `padded`."""
    top, left = corner[0] - padded.top, corner[1] - padded.left
    _align(rows_of(frames.luma), rows_of(frames.chroma), rows_of(conditions), top, left, out, np.empty(LANES, np.uint8))
