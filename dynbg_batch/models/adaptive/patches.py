"""What the texture model sees: 16 x 16 patches at half size, one around each block.

A patch is 8 x 8 luma values, then 4 x 4 each of U and V. Patches overlap by half, so each is four *quarters* that
it shares with its neighbours. Quarters are stored value by value, so that one load serves sixteen locations.
"""

import numpy as np

from dynbg_batch.models.adaptive.cells import BLACK, BLOCK, BLOCKS, WHITE, Grid, load_clamped
from dynbg_batch.models.data import Bytes, Floats, Frames
from dynbg_batch.models.jit import Input, helper, inline, kernel
from dynbg_batch.models.lanes import LANES, Vector, clip, even_lanes, load, odd_lanes, pair_sums, splat, store

LUMA_VALUES, PATCH_VALUES = 64, 96
QUARTER_VALUES = PATCH_VALUES // 4
COLOUR_WEIGHT = 3.0
"""Chroma is exaggerated, because waves and leaves disturb it far less than they do luma."""


def row_length(grid: Grid) -> int:
    """Locations are numbered row by row. Each row ends with a spare one, as it has one quarter more than blocks."""
    return grid.columns * BLOCKS + 1


def group_count(grid: Grid) -> int:
    return -(-grid.rows * BLOCKS * row_length(grid) // LANES)


def quarters_shape(grid: Grid) -> tuple[int, int]:
    return QUARTER_VALUES, (group_count(grid) + 2) * LANES + row_length(grid)


def patch_places(grid: Grid) -> np.ndarray:
    """Where each value of location 0 lies in one frame's flattened quarters."""
    places, first = [], 0
    for side in (4, 2, 2):
        y, x = np.indices((2 * side, 2 * side))
        value = first + y % side * side + x % side
        places.append((value * quarters_shape(grid)[1] + y // side * row_length(grid) + x // side).ravel())
        first += side * side
    return np.concatenate(places)


@inline
def _halved(upper: Bytes, lower: Bytes, x: int, spare: Bytes) -> Vector:
    """Sixteen sums of 2 x 2 pixels."""
    if 0 <= x <= len(upper) - 2 * LANES:
        return pair_sums(load(upper, x) + load(lower, x), load(upper, x + LANES) + load(lower, x + LANES))
    left = load_clamped(upper, x, spare) + load_clamped(lower, x, spare)
    return pair_sums(left, load_clamped(upper, x + LANES, spare) + load_clamped(lower, x + LANES, spare))


@helper
def _halve_row(plane: Bytes, y: int, x: int, now: np.void, channel: int, row: Floats, spare: Bytes) -> None:
    gain, offset = splat(now["gain"][channel] / 4), splat(now["offset"][channel] + 0.5)
    low, high = (0, 255) if channel else (BLACK, WHITE)
    upper, lower = plane[min(max(y, 0), len(plane) - 1)], plane[min(max(y + 1, 0), len(plane) - 1)]
    for place in range(0, len(row), LANES):
        store(clip(_halved(upper, lower, x + 2 * place, spare) * gain + offset, low, high), row, place)


@kernel
def _quarters(luma: Input, chroma: Input, conditions: Input, grid: Grid, out: Bytes, row: Floats, spare: Bytes) -> None:
    length = grid.columns * BLOCKS + 1
    for t in range(len(out)):
        now = conditions[t]
        left = grid.left + now["shift"][1] - BLOCK // 2
        for r in range(grid.rows * BLOCKS + 1):
            top, first = grid.top + now["shift"][0] - BLOCK // 2 + r * BLOCK, r * length
            for y in range(4):
                _halve_row(luma[t], top + 2 * y, left, now, 0, row[: 4 * length], spare)
                for x in range(0, length, LANES):  # what runs past a row's end, the next row overwrites
                    a, b = load(row, 4 * x), load(row, 4 * x + LANES)
                    c, d = load(row, 4 * x + 2 * LANES), load(row, 4 * x + 3 * LANES)
                    a, b, c, d = even_lanes(a, b), odd_lanes(a, b), even_lanes(c, d), odd_lanes(c, d)
                    store(even_lanes(a, c), out, t, 4 * y, first + x)
                    store(even_lanes(b, d), out, t, 4 * y + 1, first + x)
                    store(odd_lanes(a, c), out, t, 4 * y + 2, first + x)
                    store(odd_lanes(b, d), out, t, 4 * y + 3, first + x)
            for channel in (1, 2):
                for y in range(2):
                    plane, value = chroma[t, channel - 1], 12 + 4 * channel + 2 * y
                    _halve_row(plane, (top >> 1) + 2 * y, left >> 1, now, channel, row[: 2 * length], spare)
                    for x in range(0, length, LANES):
                        a, b = load(row, 2 * x), load(row, 2 * x + LANES)
                        store(even_lanes(a, b), out, t, value, first + x)
                        store(odd_lanes(a, b), out, t, value + 1, first + x)


def find_quarters(frames: Frames, conditions: np.ndarray, grid: Grid, out: Bytes) -> None:
    """Fill `out` (time, *quarters_shape) from the first frames."""
    row = np.zeros(4 * (row_length(grid) + 2 * LANES), np.float32)
    _quarters(frames.luma, frames.chroma, conditions, grid, out, row, np.empty(3 * LANES, np.uint8))


@helper
def assemble(quarters: Bytes, places: np.ndarray, group: int, patches: Floats) -> None:
    """A group's patches (time, PATCH_VALUES, 16), from flattened quarters (time, values)."""
    for t in range(len(quarters)):
        for value in range(PATCH_VALUES):
            weight = 1.0 if value < LUMA_VALUES else COLOUR_WEIGHT
            store(load(quarters, t, places[value] + group * LANES) * weight, patches, t, value)
