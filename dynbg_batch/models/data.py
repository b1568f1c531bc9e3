"""What passes between the detector and its callers. Importing this does not import numba."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]

CELL = 32
"""Models take feedback only from within squares of this side, anchored to the frame. Tiles are whole cells."""

THRESHOLD = 128
"""The score from which a pixel is foreground at the default sensitivity."""

State = dict[str, np.ndarray]
"""All that a step needs to go on from where it stopped."""

Snapshot = dict[str, tuple[tuple[str, ...], np.ndarray]]
"""Named arrays with their dimensions. The first two are always `row` and `column` of the snapshot grid."""

CONDITIONS = np.dtype(
    [
        ("index", "i8"),  # frames since the stretch began
        ("seconds", "f8"),  # footage since the stretch began; never decreases
        ("damaged", "?"),
        ("relearning", "?"),  # the scene is changing as a whole, so this frame cannot be judged
        ("restart", "?"),  # the models are learned afresh from this frame on
        ("shift", "i2", 2),  # how far the picture has moved down and right
        ("gain", "f4", 3),  # gain * value + offset undoes the change of light in Y, U and V
        ("offset", "f4", 3),
        ("contrast", "f4"),  # the spread of the scene's grey levels
        ("unrest", "f4"),  # how far most of this frame is from the usual picture, in grey levels
    ]
)
"""What the survey of whole frames found, one record for each frame."""

OBJECT = np.dtype(
    [
        ("frame", "i8"),
        ("top", "i4"),
        ("left", "i4"),
        ("bottom", "i4"),  # exclusive, like `right`
        ("right", "i4"),
        ("area", "i4"),
        ("y", "f4"),  # the centre of mass
        ("x", "f4"),
    ]
)
"""One connected piece of a mask, in analysed pixels."""


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


class Tile(NamedTuple):
    core: Box  # the pixels that it scores
    padded: Box  # the pixels that it reads: the core and its halo, cut off at the frame's edge


class Frames(NamedTuple):
    """8-bit YUV 4:2:0 in video range (black is 16). Grey footage has chroma 128."""

    luma: Bytes  # (time, height, width)
    chroma: Bytes  # (time, 2, ceil(height / 2), ceil(width / 2))

    def crop(self, box: Box) -> Frames:
        """A view of a box whose top and left are even."""
        rows, columns = slice(box.top // 2, -(-box.bottom // 2)), slice(box.left // 2, -(-box.right // 2))
        return Frames(self.luma[:, *box.slices], self.chroma[:, :, rows, columns])

    def between(self, start: int, stop: int) -> Frames:
        return Frames(self.luma[start:stop], self.chroma[start:stop])


ReadFrames = Callable[[int], Frames]
"""Gives one or more consecutive frames that begin at an index: as many as the reader has at hand."""


class Detection(NamedTuple):
    mask: NDArray[np.bool_]  # (time, height, width)
    score: Bytes  # (time, height, width); the mask follows from this and the settings alone
    objects: np.ndarray  # OBJECT records in frame order; `frame` counts from the stretch's start
    relearning: NDArray[np.bool_]  # (time,)


def mask_of(score: Bytes, sensitivity: float = 0.5) -> NDArray[np.bool_]:
    """The masks that scores give at a sensitivity from 0 to 1. It takes NumPy, Dask and xarray arrays."""
    return score >= round(THRESHOLD + 192 * (0.5 - sensitivity))
