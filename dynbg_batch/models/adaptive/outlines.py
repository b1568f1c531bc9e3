"""Smooths a frame's surprise and closes its gaps, so that a threshold draws the outlines of objects.

The loops are over plain bytes, which LLVM packs four times as tightly as it would floats.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.adaptive.evidence import MOST, SURPRISE
from dynbg_batch.models.data import Bytes
from dynbg_batch.models.jit import helper, inline
from dynbg_batch.models.lanes import WIDE

BORDER = WIDE
"""Of zeros, around each picture of a canvas."""

FULL = 256 * MOST // 32
"""The smoothed value of the greatest surprise."""

CLOSING = 3
"""Gaps up to twice as wide as this are closed."""

_BINOMIAL = 1, 4, 6, 4, 1


class Canvas(NamedTuple):
    evidence: Bytes  # of one frame, where the shaken picture has it
    smooth: Bytes
    dilated: Bytes
    used: np.ndarray  # whether each row has any evidence
    line: Bytes

    @classmethod
    def blank(cls, height: int, width: int) -> Canvas:
        rows, columns = height + 2 * BORDER, -(-width // WIDE) * WIDE + 2 * BORDER
        evidence, smooth, dilated = np.zeros((3, rows, columns), np.uint8)
        return cls(evidence, smooth, dilated, np.zeros(rows, bool), np.zeros(columns + WIDE, np.uint8))


@helper
def place(evidence: Bytes, watched: Bytes, down: int, right: int, canvas: Canvas) -> bool:
    """Put a frame's evidence on the canvas, and say whether there is any."""
    height, width = watched.shape
    left, length, found = max(right, 0), width - abs(right), False
    for y in range(height):
        target, used = canvas.evidence[BORDER + y], np.uint8(0)
        if canvas.used[BORDER + y]:
            target[:] = 0
        if 0 <= y - down < height:
            source, allowed, target = evidence[y - down, left - right :], watched[y, left:], target[BORDER + left :]
            for x in range(length):
                used = np.uint8(used | source[x])
            for x in range(length if used else 0):
                target[x] = source[x] if allowed[x] else 0
        canvas.used[BORDER + y] = used != 0
        found |= used != 0
    return found


@inline
def _is_near(used: np.ndarray, y: int, reach: int) -> bool:
    near = False
    for other in range(y - reach, y + reach + 1):
        near |= used[other]
    return near


@inline
def _smooth_row(canvas: Canvas, y: int) -> None:
    """A 5 x 5 binomial filter."""
    rows, line, target = canvas.evidence[y - 2 :], canvas.line, canvas.smooth[y, 2:]
    for x in range(rows.shape[1]):
        total = np.uint8(0)
        for other in range(5):
            total = np.uint8(total + _BINOMIAL[other] * (rows[other, x] // np.uint8(SURPRISE)))
        line[x] = total
    for x in range(rows.shape[1] - WIDE // 2):
        wider = np.uint16(0)
        for other in range(5):
            wider = np.uint16(wider + _BINOMIAL[other] * line[x + other])
        target[x] = wider >> 5


@inline
def _extreme_row(source: Bytes, y: int, greatest: bool, line: Bytes, target: Bytes) -> None:
    """The greatest or the least value in the square around each pixel."""
    rows, row = source[y - CLOSING :], target[y, CLOSING:]
    for x in range(rows.shape[1]):
        extreme = rows[0, x]
        for other in range(1, 2 * CLOSING + 1):
            extreme = max(extreme, rows[other, x]) if greatest else min(extreme, rows[other, x])
        line[x] = extreme
    for x in range(rows.shape[1] - WIDE // 2):
        extreme = line[x]
        for other in range(1, 2 * CLOSING + 1):
            extreme = max(extreme, line[x + other]) if greatest else min(extreme, line[x + other])
        row[x] = extreme


@helper
def smooth_and_close(canvas: Canvas) -> None:
    """From `canvas.evidence` to `canvas.smooth`."""
    rows = range(BORDER - CLOSING - 2, len(canvas.used) - BORDER + CLOSING + 2)
    for y in rows:
        if _is_near(canvas.used, y, 2):
            _smooth_row(canvas, y)
        else:
            canvas.smooth[y] = 0
    for y in rows:
        if _is_near(canvas.used, y, 2 + CLOSING):
            _extreme_row(canvas.smooth, y, True, canvas.line, canvas.dilated)
        else:
            canvas.dilated[y] = 0
    for y in rows:
        if _is_near(canvas.used, y, 2 + CLOSING):
            _extreme_row(canvas.dilated, y, False, canvas.line, canvas.smooth)
