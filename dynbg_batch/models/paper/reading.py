"""Frames for the published models, which take them as they come: no shake or change of light is undone."""

import numpy as np

from dynbg_batch.models.data import Frames, ReadFrames


def read_exactly(read: ReadFrames, conditions: np.ndarray) -> Frames:
    """A copy of the frames that these consecutive records describe."""
    index, stop = int(conditions["index"][0]), int(conditions["index"][-1]) + 1
    pieces = []
    while index < stop:
        pieces.append(read(index).between(0, stop - index))
        index += len(pieces[-1].luma)
    return Frames(*(np.concatenate(planes) for planes in zip(*pieces, strict=True)))
