"""Connected pieces of a thresholded picture, found from its horizontal runs: the cost follows the outlines."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from dynbg_batch.models.data import Bytes
from dynbg_batch.models.jit import helper, inline
from dynbg_batch.models.lanes import WIDE, bytes_reaching

RUN = np.dtype([("y", "i4"), ("start", "i4"), ("stop", "i4"), ("piece", "i4")])
"""Pixels `start` to `stop` of a row. `piece` is the number of the first run that this one is connected to."""


def room_for_runs(shape: tuple[int, int]) -> np.ndarray:
    return np.empty(shape[0] * (shape[1] // 2 + 2), RUN)


@inline
def add_run(runs: np.ndarray, count: int, y: int, start: int, stop: int) -> int:
    run = runs[count]
    run["y"], run["start"], run["stop"], run["piece"] = y, start, stop, count
    return count + 1


@inline
def _reaching(line: Bytes, x: int, threshold: int) -> np.int64:
    """A bit for each of WIDE pixels, or of as many as are left."""
    left = len(line) - x
    if left >= WIDE:
        return bytes_reaching(line, x, threshold)
    if len(line) >= WIDE:
        return bytes_reaching(line, len(line) - WIDE, threshold) >> (WIDE - left) & ((1 << left) - 1)
    bits = np.int64(0)
    for place in range(left):
        bits |= np.int64(line[place] >= threshold) << place
    return bits


@helper
def find_runs(picture: Bytes, threshold: int, runs: np.ndarray) -> int:
    """List the runs that reach the threshold, and count them."""
    count, width = 0, picture.shape[1]
    for y in range(len(picture)):
        inside = start = 0
        for x in range(0, width, WIDE):
            bits = _reaching(picture[y], x, threshold)
            edges = bits ^ (bits << 1 | inside)
            while edges:
                place = x + trailing_zeros(edges)
                if inside:
                    count = add_run(runs, count, y, start, place)
                start, inside, edges = place, 1 - inside, edges & (edges - 1)
        if inside:
            count = add_run(runs, count, y, start, width)
    return count


@inline
def _first_of_piece(runs: np.ndarray, run: int) -> int:
    while runs[run]["piece"] != run:
        runs[run]["piece"] = runs[runs[run]["piece"]]["piece"]
        run = runs[run]["piece"]
    return run


@helper
def connect(runs: np.ndarray, diagonal: int) -> None:
    """Fill in `piece`. Runs that meet at a corner are connected if `diagonal` is 1, and not if it is 0."""
    above = 0
    for this in range(len(runs)):
        run = runs[this]
        while runs[above]["y"] < run["y"] - 1 or (
            runs[above]["y"] < run["y"] and runs[above]["stop"] + diagonal <= run["start"]
        ):
            above += 1
        other = above
        while runs[other]["y"] < run["y"] and runs[other]["start"] < run["stop"] + diagonal:
            one, two = _first_of_piece(runs, this), _first_of_piece(runs, other)
            runs[max(one, two)]["piece"] = min(one, two)
            other += 1
    for this in range(len(runs)):
        runs[this]["piece"] = runs[runs[this]["piece"]]["piece"]
