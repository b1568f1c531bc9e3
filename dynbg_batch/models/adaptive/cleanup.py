"""The whole-frame step after the tiles: from evidence to a score for each object.

Smoothed surprise draws the candidates. Each gets one score, from the novelty under it and the edges around it.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.adaptive.evidence import APPEARED, MOST, NOVELTY, SURPRISE, VANISHED
from dynbg_batch.models.data import THRESHOLD, Bytes, Floats
from dynbg_batch.models.jit import helper, inline, kernel
from dynbg_batch.models.lanes import (
    LANES,
    any_lane,
    floor,
    lane_numbers,
    lane_sum,
    load,
    maximum,
    rows_of,
    splat,
    store,
    where,
)
from dynbg_batch.models.runs import add_run, connect, find_runs, room_for_runs

_PAD = 2 * LANES
_RIM = 3
_LEAST_CANDIDATE = THRESHOLD // 2  # lower scores are smoothed surprise outside any candidate
_SMOOTH_SCALE = (_LEAST_CANDIDATE - 1) / (256 * MOST)
_AREA, _MASS, _OUTLINE, _APPEARED, _VANISHED, _SCORE = range(6)  # what is kept of a piece


class Rules(NamedTuple):
    outline: float = 0.43  # of the greatest surprise
    closing: int = 3
    mass: float = 25000.0  # of an object at the threshold: its pixels, weighted by surprise and by novelty⁴
    per_doubling: float = 16.0
    ghost: float = 1.5  # a ghost's outline has lost this many times more edges than it has gained
    least_edges: float = 0.05  # a shadow's or a cloud's has hardly any
    hole: float = 1.0  # the largest hole that is filled, relative to its object


RULES = Rules()


class _Work(NamedTuple):
    evidence: Bytes  # of one frame, where the picture has it, with a border
    smooth: Bytes
    dilated: Bytes
    extents: np.ndarray  # of the evidence in each row
    line: Floats
    runs: np.ndarray
    gaps: np.ndarray
    pieces: np.ndarray
    holes: np.ndarray


@helper
def _place(evidence: Bytes, watched: Bytes, down: int, right: int, work: _Work) -> bool:
    """Move the evidence back to where the shaken picture has it, and say whether there is any."""
    height, width = evidence.shape
    found = False
    for y in range(height):
        target, extent = work.evidence[y + _PAD, _PAD:], work.extents[y + _PAD]
        for x in range(extent[0], extent[1], LANES):
            store(0, target, x)
        extent[0], extent[1] = width, 0
        if not 0 <= y - down < height:
            continue
        source = evidence[y - down]
        for x in range(max(right, 0), width + min(right, 0), LANES):
            length = min(width + min(right, 0) - x, LANES)
            if length == LANES:
                values = load(source, x - right)
            else:
                for lane in range(LANES):
                    work.line[lane] = source[x - right + lane] if lane < length else 0
                values = load(work.line, 0)
            if any_lane(values > 0):
                store(values * load(watched, y, x), target, x)
                extent[0], extent[1], found = min(extent[0], x), x + length, True
    return found


@inline
def _span(extents: np.ndarray, y: int, reach: int) -> tuple[int, int]:
    """The columns of a bordered row that are within reach of any evidence."""
    start, stop = extents[y, 0], extents[y, 1]
    for other in range(y - reach, y + reach + 1):
        start, stop = min(start, extents[other, 0]), max(stop, extents[other, 1])
    return (_PAD + start - reach, _PAD + stop + reach) if start < stop else (_PAD, _PAD)


@helper
def _smooth(height: int, work: _Work) -> None:
    """A 5 x 5 binomial filter of the surprise, scaled to stay below any candidate's score."""
    for y in range(_PAD, height + _PAD):
        start, stop = _span(work.extents, y, 2)
        for x in range(start - 2, stop + 2, LANES):
            total = splat(0)
            for other, weight in ((-2, 1), (-1, 4), (0, 6), (1, 4), (2, 1)):
                total += floor(load(work.evidence, y + other, x) * (1 / SURPRISE)) * weight
            store(total, work.line, x)
        for x in range(start, stop, LANES):
            total = load(work.line, x - 2) + load(work.line, x + 2) + 6 * load(work.line, x)
            total += 4 * (load(work.line, x - 1) + load(work.line, x + 1))
            store(where(lane_numbers() < stop - x, total * _SMOOTH_SCALE, 0), work.smooth, y, x)


@helper
def _extremes(source: Bytes, target: Bytes, radius: int, sign: float, height: int, work: _Work) -> None:
    """The greatest value in the square around each pixel or, with a sign of -1, the least."""
    for y in range(_PAD - radius, height + _PAD + radius):
        start, stop = _span(work.extents, y, 2 + radius)
        for x in range(start - radius, stop + radius, LANES):
            extreme = load(source, y, x) * sign
            for other in range(y - radius, y + radius + 1):
                extreme = maximum(extreme, load(source, other, x) * sign)
            store(extreme, work.line, x)
        for x in range(start, stop, LANES):
            extreme = load(work.line, x)
            for other in range(x - radius, x + radius + 1):
                extreme = maximum(extreme, load(work.line, other))
            store(where(lane_numbers() < stop - x, extreme * sign, 0), target, y, x)


@helper
def _measure(runs: np.ndarray, height: int, width: int, level: float, work: _Work) -> None:
    for number in range(len(runs)):
        run = runs[number]
        piece, y = work.pieces[run["piece"]], run["y"] + _PAD
        if run["piece"] == number:
            piece[:] = 0
        above, below = max(y - _RIM, _PAD), min(y + _RIM, height + _PAD - 1)
        start = run["start"] + _RIM if run["start"] else 0  # the picture's edge is no outline
        stop = run["stop"] - _RIM if run["stop"] < width else width
        mass = outline = appeared = vanished = splat(0)
        for x in range(run["start"], run["stop"], LANES):
            places = lane_numbers() + x
            inside = places < run["stop"]
            byte = where(inside, load(work.evidence, y, _PAD + x), 0)
            surprise = floor(byte * (1 / SURPRISE))
            novelty = floor((byte - SURPRISE * surprise) * (1 / NOVELTY))
            edge = byte - SURPRISE * surprise - NOVELTY * novelty
            rim = (load(work.smooth, above, _PAD + x) < level) | (load(work.smooth, below, _PAD + x) < level)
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
    score = THRESHOLD + rules.per_doubling * np.log2((piece[_MASS] + 1e-3) / rules.mass)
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
def _clean(evidence: Bytes, shifts: np.ndarray, watched: Bytes, rules: Rules, work: _Work, out: Bytes) -> None:
    _, height, width = out.shape
    level = rules.outline * _LEAST_CANDIDATE
    for t in range(len(out)):
        if not _place(evidence[t], watched, shifts[t, 0], shifts[t, 1], work):
            continue
        work.smooth[:], work.dilated[:] = 0, 0
        _smooth(height, work)
        _extremes(work.smooth, work.dilated, rules.closing, 1, height, work)
        _extremes(work.dilated, work.smooth, rules.closing, -1, height, work)
        smooth = work.smooth[_PAD : _PAD + height, _PAD : _PAD + width]
        for y in range(height):
            source, target = smooth[y], out[t, y]
            for x in range(0, width - LANES + 1, LANES):
                store(load(source, x), target, x)
            for x in range(width - width % LANES, width):
                target[x] = source[x]
        runs = work.runs[: find_runs(smooth, level, work.runs)]
        connect(runs, 1)
        _measure(runs, height, width, level, work)
        _paint(runs, rules, work, out[t])


def score_objects(evidence: Bytes, conditions: np.ndarray, watched: np.ndarray) -> Bytes:
    """Scores (time, height, width), in the picture's own coordinates."""
    height, width = watched.shape
    bordered, runs = (height + 2 * _PAD, width + 2 * _PAD), room_for_runs((height, width))
    work = _Work(
        evidence=np.zeros(bordered, np.uint8),
        smooth=np.zeros(bordered, np.uint8),
        dilated=np.zeros(bordered, np.uint8),
        extents=np.tile([width, 0], (bordered[0], 1)),
        line=np.zeros(bordered[1], np.float32),
        runs=runs,
        gaps=np.empty_like(runs),
        pieces=np.empty((len(runs), 6), np.float32),
        holes=np.empty((len(runs), 2), np.float32),
    )
    out, shifts = np.zeros(evidence.shape, np.uint8), conditions["shift"].astype(np.intp)
    _clean(rows_of(evidence), shifts, np.pad(watched.view(np.uint8), [(0, 0), (0, LANES)]), RULES, work, out)
    return out
