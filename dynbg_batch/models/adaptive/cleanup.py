"""The whole-frame step after the tiles: from evidence to a score for each object.

Smoothed surprise draws the candidates. Each gets one score, from the novelty under it and the edges around it.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.adaptive.evidence import APPEARED, MOST, NOVELTY, SURPRISE, VANISHED
from dynbg_batch.models.adaptive.outlines import BORDER, FULL, Canvas, place, smooth_and_close
from dynbg_batch.models.data import THRESHOLD, Bytes
from dynbg_batch.models.jit import helper, kernel
from dynbg_batch.models.lanes import LANES, floor, lane_numbers, lane_sum, load, splat, where
from dynbg_batch.models.runs import add_run, connect, find_runs, room_for_runs

_RIM = 3
_LEAST_CANDIDATE = THRESHOLD // 2  # lower scores are smoothed surprise outside any candidate
_AREA, _MASS, _OUTLINE, _APPEARED, _VANISHED, _SCORE = range(6)  # what is kept of a piece


class Rules(NamedTuple):
    outline: float = 0.43  # of the greatest surprise
    mass: float = 36000.0  # of an object at the threshold: its pixels, weighted by surprise and by novelty⁴
    full_size: float = 600.0  # a smaller object needs less mass, in proportion to its area
    least_size: float = 60.0
    per_doubling: float = 16.0
    ghost: float = 1.5  # a ghost's outline has lost this many times more edges than it has gained
    least_edges: float = 0.05  # a shadow's or a cloud's has hardly any
    hole: float = 1.0  # the largest hole that is filled, relative to its object


RULES = Rules()


class _Work(NamedTuple):
    runs: np.ndarray
    gaps: np.ndarray
    pieces: np.ndarray
    holes: np.ndarray


@helper
def _measure(runs: np.ndarray, height: int, width: int, level: int, canvas: Canvas, work: _Work) -> None:
    for number in range(len(runs)):
        run = runs[number]
        piece, y = work.pieces[run["piece"]], run["y"] + BORDER
        if run["piece"] == number:
            piece[:] = 0
        above, below = max(y - _RIM, BORDER), min(y + _RIM, height + BORDER - 1)
        start = run["start"] + _RIM if run["start"] else 0  # the picture's edge is no outline
        stop = run["stop"] - _RIM if run["stop"] < width else width
        mass = outline = appeared = vanished = splat(0)
        for x in range(run["start"], run["stop"], LANES):
            places = lane_numbers() + x
            inside = places < run["stop"]
            byte = where(inside, load(canvas.evidence, y, BORDER + x), 0)
            surprise = floor(byte * (1 / SURPRISE))
            novelty = floor((byte - SURPRISE * surprise) * (1 / NOVELTY))
            edge = byte - SURPRISE * surprise - NOVELTY * novelty
            rim = (load(canvas.smooth, above, BORDER + x) < level) | (load(canvas.smooth, below, BORDER + x) < level)
            rim = where((rim | (places < start) | (places >= stop)) & inside, 1, 0)
            mass, outline = mass + surprise * (novelty * novelty) * (novelty * novelty), outline + rim
            appeared, vanished = appeared + where(edge == APPEARED, rim, 0), vanished + where(edge == VANISHED, rim, 0)
        piece[_AREA] += run["stop"] - run["start"]
        piece[_MASS] += lane_sum(mass) / MOST
        piece[_OUTLINE] += lane_sum(outline)
        piece[_APPEARED] += lane_sum(appeared)
        piece[_VANISHED] += lane_sum(vanished)


@helper
def _judge(piece: np.ndarray, rules: Rules) -> float:
    ghost = piece[_VANISHED] > rules.ghost * piece[_APPEARED]
    if ghost or piece[_APPEARED] < rules.least_edges * piece[_OUTLINE]:
        return _LEAST_CANDIDATE
    needed = rules.mass * min(max(piece[_AREA], rules.least_size) / rules.full_size, 1)
    needed *= max((piece[_OUTLINE] / (4 * _RIM)) ** 2 / piece[_AREA], 1)  # gusts and glints are ragged
    score = THRESHOLD + rules.per_doubling * np.log2((piece[_MASS] + 1e-3) / needed)
    return min(max(score, _LEAST_CANDIDATE), 255)


@helper
def _find_gaps(runs: np.ndarray, width: int, gaps: np.ndarray) -> int:
    """The runs between the runs, in the rows that have any."""
    count = 0
    for number in range(len(runs)):
        run = runs[number]
        y = run["y"]
        if number == 0 or runs[number - 1]["y"] < y:
            count = add_run(gaps, count, y, -1, run["start"])
        last = number + 1 == len(runs) or runs[number + 1]["y"] > y
        count = add_run(gaps, count, y, run["stop"], width + 1 if last else runs[number + 1]["start"])
    return count


@helper
def _paint(runs: np.ndarray, rules: Rules, work: _Work, out: Bytes) -> None:
    """Give each candidate its score, and each hole, with all in it, at least that of the candidate around it."""
    width = out.shape[1]
    gaps = work.gaps[: _find_gaps(runs, width, work.gaps)]
    connect(gaps, 0)
    row = 0
    for number in range(len(gaps)):
        gap = gaps[number]
        hole, y = work.holes[gap["piece"]], gap["y"]
        if gap["piece"] == number:
            hole[:] = 0
        if gap["start"] < 0:
            row = number
            end = number
            while gaps[end]["stop"] <= width:
                end += 1
            beside_empty = row == 0 or gaps[row - 1]["y"] < y - 1 or end + 1 == len(gaps) or gaps[end + 1]["y"] > y + 1
        is_open = beside_empty or gap["start"] < 0 or gap["stop"] > width
        hole[0] += np.inf if is_open else gap["stop"] - gap["start"]

    left = 0
    for number in range(len(runs)):
        run = runs[number]
        left += gaps[left]["y"] < run["y"]
        piece, before, gap = work.pieces[run["piece"]], work.holes[gaps[left]["piece"]], gaps[left + 1]
        left += 1
        if run["piece"] == number:
            piece[_SCORE] = max(_judge(piece, rules), before[1])
        out[run["y"], run["start"] : run["stop"]] = piece[_SCORE]
        hole = work.holes[gap["piece"]]
        if gap["piece"] == left and hole[0] <= rules.hole * piece[_AREA]:
            hole[1] = piece[_SCORE]
        if hole[1]:
            out[gap["y"], gap["start"] : gap["stop"]] = hole[1]


@kernel
def _clean(
    evidence: Bytes, shifts: np.ndarray, watched: Bytes, rules: Rules, canvas: Canvas, work: _Work, out: Bytes
) -> None:
    _, height, width = out.shape
    level = round(rules.outline * FULL)
    for t in range(len(out)):
        if not place(evidence[t], watched, shifts[t, 0], shifts[t, 1], canvas):
            continue
        smooth_and_close(canvas)
        for y in range(height):
            source, target = canvas.smooth[BORDER + y, BORDER:], out[t, y]
            for x in range(width):
                target[x] = source[x]
        runs = work.runs[: find_runs(out[t], level, work.runs)]
        connect(runs, 1)
        _measure(runs, height, width, level, canvas, work)
        _paint(runs, rules, work, out[t])


def score_objects(evidence: Bytes, conditions: np.ndarray, watched: np.ndarray) -> Bytes:
    """Scores (time, height, width), in the picture's own coordinates."""
    runs = room_for_runs(watched.shape)
    work = _Work(runs, np.empty_like(runs), np.empty((len(runs), 6), np.float32), np.empty((len(runs), 2), np.float32))
    out, shifts = np.zeros(evidence.shape, np.uint8), conditions["shift"].astype(np.intp)
    _clean(
        np.require(evidence, requirements=["C", "W"]),
        shifts,
        watched.view(np.uint8),
        RULES,
        Canvas.blank(*watched.shape),
        work,
        out,
    )
    return out
