"""Small copies of whole frames, for the survey."""

import numpy as np

from dynbg_batch.models.data import Bytes, Frames
from dynbg_batch.models.shrink import shrink

_MOST_PIXELS = 128 * 72


def reduction(shape: tuple[int, int]) -> int:
    """How many pixels, along each side, make one of a thumbnail's."""
    factor = 2
    while shape[0] * shape[1] > _MOST_PIXELS * factor**2:
        factor *= 2
    return factor


def thumbnails(frames: Frames) -> Bytes:
    """(time, 3, rows, columns) of Y, U and V."""
    count, height, width = frames.luma.shape
    factor = reduction((height, width))
    shape = max(height // factor, 1), max(width // factor, 1)
    luma, chroma = np.empty((count, *shape), np.uint8), np.empty((2 * count, *shape), np.uint8)
    shrink(frames.luma, width, (factor, factor), luma)
    shrink(frames.chroma.reshape(-1, *frames.chroma.shape[2:]), -(-width // 2), (factor // 2, factor // 2), chroma)
    return np.concatenate([luma[:, None], chroma.reshape(count, 2, *shape)], axis=1)
