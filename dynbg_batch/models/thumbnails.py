"""Small copies of whole frames, for the survey."""

import numpy as np

from dynbg_batch.models.data import Bytes, Floats, Frames
from dynbg_batch.models.jit import kernel
from dynbg_batch.models.lanes import LANES, load, pair_sums, rows_of, splat, store

_MOST_PIXELS = 128 * 72


def reduction(shape: tuple[int, int]) -> int:
    """How many pixels, along each side, make one of a thumbnail's."""
    factor = 2
    while shape[0] * shape[1] > _MOST_PIXELS * factor**2:
        factor *= 2
    return factor


@kernel
def _average_blocks(planes: Bytes, factor: int, out: Bytes, sums: Floats) -> None:
    width = planes.shape[2]
    for t in range(len(planes)):
        for row in range(out.shape[1]):
            for start in range(0, width, LANES):
                x, total = min(start, width - LANES), splat(0)
                for y in range(row * factor, (row + 1) * factor):
                    total += load(planes, t, y, x)
                store(total, sums, x)
            merged = 1
            while merged < factor:
                merged *= 2
                for x in range(0, width // merged, LANES):
                    store(pair_sums(load(sums, 2 * x), load(sums, 2 * x + LANES)), sums, x)
            for x in range(0, width // factor, LANES):
                store(load(sums, x) * (1 / factor**2) + 0.5, out, t, row, x)


def _reduce(planes: Bytes, factor: int, shape: tuple[int, int]) -> Bytes:
    count, height, width = planes.shape
    if height < factor or width < max(factor, LANES):
        planes = np.pad(planes, [(0, 0), (0, factor), (0, max(factor, LANES))], mode="edge")
    out = np.empty((count, shape[0], planes.shape[2] // factor + LANES), np.uint8)
    _average_blocks(rows_of(planes), factor, out, np.zeros(planes.shape[2] + 2 * LANES, np.float32))
    return out[..., : shape[1]]


def thumbnails(frames: Frames) -> Bytes:
    """(time, 3, rows, columns) of Y, U and V."""
    _, height, width = frames.luma.shape
    factor = reduction((height, width))
    shape = max(height // factor, 1), max(width // factor, 1)
    chroma = [_reduce(frames.chroma[:, channel], factor // 2, shape) for channel in (0, 1)]
    return np.stack([_reduce(frames.luma, factor, shape), *chroma], axis=1)
