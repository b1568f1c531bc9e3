"""Cells of a tile as the models see them: camera shake and changes of light undone, chroma at full size.

A cell's pixels lie row by row in `AREA` consecutive places. Whatever mixes pixels here stays within one cell.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.data import CELL, Bytes, Floats, Frames
from dynbg_batch.models.jit import Input, helper, inline, kernel
from dynbg_batch.models.lanes import LANES, Vector, clip, lane_numbers, load, shuffler, splat, store, where

AREA = CELL * CELL
BLOCK = 8
"""The texture model has one location for each square of this side."""

BLOCKS = CELL // BLOCK
BLACK, WHITE, NEUTRAL = 16, 235, 128
UNSEEN = 0  # the luma of a pixel that camera shake has taken out of the picture

_doubled_from_even = shuffler([lane // 2 for lane in range(LANES)])
_doubled_from_odd = shuffler([(lane + 1) // 2 for lane in range(LANES)])


class Grid(NamedTuple):
    """A tile's cells. `top` and `left` are where they begin in the frames that the tile reads."""

    top: int
    left: int
    rows: int
    columns: int

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    def by_cell(self, blocks: np.ndarray) -> np.ndarray:
        """(..., block rows, block columns) as (..., cell, BLOCKS, BLOCKS)."""
        split = blocks.reshape(*blocks.shape[:-2], self.rows, BLOCKS, self.columns, BLOCKS)
        return split.swapaxes(-2, -3).reshape(*blocks.shape[:-2], self.cells, BLOCKS, BLOCKS)


class Visits(NamedTuple):
    """Cells to look at, each in one frame. Visits to one cell follow each other, so that its model stays in cache."""

    cell: np.ndarray
    frame: np.ndarray

    @classmethod
    def where(cls, wanted: np.ndarray) -> Visits:
        """From truth values (frame, cell)."""
        return cls(*map(np.ascontiguousarray, np.nonzero(wanted.T)))


@helper
def _load_at_edge(line: Bytes, x: int, spare: Bytes) -> Vector:
    inside = max(min(x, len(line) - LANES), 0)
    if len(line) >= LANES:
        store(load(line, inside), spare, LANES)
    else:
        for lane in range(LANES):
            spare[LANES + lane] = line[min(lane, len(line) - 1)]
    store(line[0], spare, 0)
    store(line[-1], spare, 2 * LANES)
    return load(spare, LANES + min(max(x - inside, -LANES), LANES))


@inline
def load_clamped(line: Bytes, x: int, spare: Bytes) -> Vector:
    """Sixteen pixels of a line, whose first and last repeat beyond its ends. `spare` holds three vectors."""
    return load(line, x) if 0 <= x <= len(line) - LANES else _load_at_edge(line, x, spare)


@kernel
def _gather(
    luma: Input, chroma: Input, conditions: Input, grid: Grid, visits: Visits, out: Bytes, spare: Bytes
) -> None:
    for visit in range(len(visits.cell)):
        t, (row, column) = visits.frame[visit], divmod(visits.cell[visit], grid.columns)
        now = conditions[t]
        top, left = grid.top + row * CELL + now["shift"][0], grid.left + column * CELL + now["shift"][1]
        gain, offset = splat(now["gain"][0]), splat(now["offset"][0] + 0.5)
        for y in range(CELL):
            line = luma[t, min(max(top + y, 0), luma.shape[1] - 1)]
            for x in range(0, CELL, LANES):
                values = load_clamped(line, left + x, spare) * gain + offset
                store(clip(values, BLACK, WHITE), out, 0, visit * AREA + y * CELL + x)
        for channel in (1, 2):
            gain, offset = splat(now["gain"][channel]), splat(now["offset"][channel] + 0.5)
            for y in range(-(top & 1), CELL, 2):
                line = chroma[t, channel - 1, min(max((top + y) >> 1, 0), chroma.shape[2] - 1)]
                for x in range(0, CELL, LANES):
                    values = clip(load_clamped(line, (left + x) >> 1, spare) * gain + offset, 0, 255)
                    values = _doubled_from_odd(values, values) if left & 1 else _doubled_from_even(values, values)
                    store(values, out, channel, visit * AREA + max(y, 0) * CELL + x)
                    store(values, out, channel, visit * AREA + min(y + 1, CELL - 1) * CELL + x)


def gather(frames: Frames, conditions: np.ndarray, grid: Grid, visits: Visits) -> Bytes:
    """Y, U and V of the visited cells: (3, visits * AREA)."""
    out = np.empty((3, len(visits.cell) * AREA), np.uint8)
    _gather(frames.luma, frames.chroma, conditions, grid, visits, out, np.empty(3 * LANES, np.uint8))
    return out


def mark_unseen(sample: Bytes, cells: np.ndarray, grid: Grid, shape: tuple[int, int], shift: np.ndarray) -> None:
    """Mark them in a sample of some cells, from frames of this shape."""
    luma = sample[0].reshape(len(cells), CELL, CELL)
    for axis, numbers in enumerate(np.divmod(cells, grid.columns)):
        places = grid[axis] + shift[axis] + CELL * numbers[:, None] + np.arange(CELL)
        luma.swapaxes(1, axis + 1)[(places < 0) | (places >= shape[axis])] = UNSEEN


@inline
def of_block(values: Floats, place: int) -> Vector:
    """For the sixteen pixels at a place in a cell, the entries of their blocks in `values` (BLOCKS, BLOCKS)."""
    row, column = place // (CELL * BLOCK), place % CELL // BLOCK
    return where(lane_numbers() < BLOCK, values[row, column], values[row, column + 1])


@helper
def blur(picture: Floats, radius: int, spare: Floats) -> None:
    """Replace a cell's pixels by the means of the squares around them. `spare` is (CELL, 2 * CELL)."""
    share = splat(1 / (2 * radius + 1))
    for y in range(CELL):
        store(picture[y * CELL], spare, y, 0)
        store(load(picture, y * CELL), spare, y, LANES)
        store(load(picture, y * CELL + LANES), spare, y, 2 * LANES)
        store(picture[y * CELL + CELL - 1], spare, y, 3 * LANES)
    for y in range(CELL):
        left = right = splat(0)
        for x in range(LANES - radius, LANES + radius + 1):
            left, right = left + load(spare, y, x), right + load(spare, y, x + LANES)
        store(left * share, spare, y, 0)
        store(right * share, spare, y, LANES)
    for y in range(CELL):
        left = right = splat(0)
        for other in range(y - radius, y + radius + 1):
            line = min(max(other, 0), CELL - 1)
            left, right = left + load(spare, line, 0), right + load(spare, line, LANES)
        store(left * share, picture, y * CELL)
        store(right * share, picture, y * CELL + LANES)
