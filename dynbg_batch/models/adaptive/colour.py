"""A tile's colour models, which say how surprising each pixel is.

Beside its SILK expansion, a pixel keeps its mean and variance, which set the kernel's bandwidth. The kernels finish
one cell before they begin the next, so that its model is fetched from memory once.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models import silk
from dynbg_batch.models.adaptive.cells import AREA, UNSEEN, Grid, blur, of_block
from dynbg_batch.models.adaptive.first import Scene, first_moments
from dynbg_batch.models.data import CELL, Bytes, Floats, Snapshot, State
from dynbg_batch.models.dtm.state import aligned_zeros
from dynbg_batch.models.jit import helper, kernel
from dynbg_batch.models.lanes import LANES, clip, load, maximum, minimum, splat, sqrt, store, where
from dynbg_batch.models.silk import STEPS_PER_BIT, Expansion

_VARIANCES, _HELD_FOR = 3, 5  # rows of a cell's moments: mean Y, U and V, luma and chroma variance, and seconds
_GROUPS = AREA // LANES


class Rules(NamedTuple):
    luma_width: float = 0.6  # bandwidth, in standard deviations
    chroma_width: float = 1.2
    luma_floor: float = 0.07  # least bandwidth, as a share of the scene's contrast
    chroma_floor: float = 0.04
    pooling: int = 5  # the radius over which variances are averaged
    support_seconds: float = 40.0  # SILK's memory
    cutoff: float = 0.2  # SILK's C
    moment_seconds: float = 13.0
    greatest_square: float = 3.0  # that one sample adds to a variance, relative to it
    hold: float = 4.0  # the mean surprise, in bits, around a pixel that is not learned
    hold_radius: int = 3
    unconfirmed: float = 4.0  # the most that a pixel adds to that mean where its patch is not novel
    per_novelty: float = 4.0
    ceiling: float = 20.0
    first_steps: int = 15


RULES = Rules()


class _Work(NamedTuple):
    pictures: Floats  # (any, AREA)
    spare: Floats
    terms: Floats


@helper
def _set_bandwidth(model: Expansion, cell: int, moments: Floats, contrast: float, rules: Rules, work: _Work) -> None:
    variance = work.pictures[0]
    for chroma in range(2):
        width, floor = (rules.chroma_width, rules.chroma_floor) if chroma else (rules.luma_width, rules.luma_floor)
        for i in range(0, AREA, LANES):
            store(load(moments, _VARIANCES + chroma, i), variance, i)
        blur(variance, rules.pooling, work.spare)
        for i in range(0, AREA, LANES):
            value = sqrt(load(variance, i) * width**2 + ((floor * contrast) ** 2 + 0.25))
            store(value, model.bandwidth, chroma, cell * AREA + i)
            store(value, model.bandwidth, 2 * chroma, cell * AREA + i)


@helper
def _centre_on_mean(model: Expansion, cell: int, moments: Floats, weight: float) -> None:
    for group in range(_GROUPS):
        for j in range(model.weights.shape[1]):
            store(0 if j else weight, model.weights, cell * _GROUPS + group, j)
        for channel in range(3):
            store(load(moments, channel, group * LANES) + 0.5, model.supports, cell * _GROUPS + group, 0, channel)


@helper
def _evaluate(model: Expansion, cell: int, sample: Bytes, first: int, values: Floats, terms: Floats) -> None:
    for group in range(_GROUPS):
        silk.prepare_terms(model, cell * _GROUPS + group, terms)
        store(silk.rough_value(terms, sample, first + group * LANES), values, group * LANES)


@helper
def _step(
    model: Expansion, cell: int, sample: Bytes, first: int, values: Floats, pace: Floats, elapsed: float, rules: Rules
) -> None:
    for group in range(_GROUPS):
        i = group * LANES
        damping, cutoff = load(pace, i) * (elapsed / rules.support_seconds), load(pace, i) * rules.cutoff
        silk.step(model, cell * _GROUPS + group, sample, first + i, load(values, i), damping, cutoff)


@kernel
def _learn(model: Expansion, moments: Floats, samples: Bytes, scene: Scene, rules: Rules, work: _Work) -> None:
    count, is_plain = len(samples), model.weights.shape[1] == 1
    values, kept = work.pictures[0], work.pictures[1 : count + 1]
    for cell in range(len(moments)):
        first = cell * AREA
        first_moments(samples, first, scene, moments[cell], kept, work.pictures[count + 1 :], work.spare)
        moments[cell, _HELD_FOR] = 0
        _set_bandwidth(model, cell, moments[cell], scene.contrast, rules, work)
        _centre_on_mean(model, cell, moments[cell], 1.0 if is_plain else rules.cutoff)
        for number in range(0 if is_plain else rules.first_steps, 0, -1):  # the nearest in time last
            t = (number - 1) * count // rules.first_steps
            _evaluate(model, cell, samples[t], first, values, work.terms)
            _step(model, cell, samples[t], first, values, kept[t], 0.8, rules)


@helper
def _update_moments(
    moments: Floats,
    sample: Bytes,
    first: int,
    around: Floats,
    elapsed: float,
    absorb_seconds: float,
    contrast: float,
    rules: Rules,
    pace: Floats,
) -> None:
    """Learn all but the pixels under objects, whose `pace` is 0 until they have been held for too long."""
    slack = (rules.chroma_floor * contrast) ** 2
    for i in range(0, AREA, LANES):
        held = load(around, i) > rules.hold
        held_for = where(held, load(moments, _HELD_FOR, i) + elapsed, 0)
        absorbed = held_for > absorb_seconds
        held |= load(sample, 0, first + i) == UNSEEN
        store(held_for, moments, _HELD_FOR, i)
        store(where(held & ~absorbed, 0, 1), pace, i)
        rate = where(held, 0, elapsed / rules.moment_seconds)
        luma = chroma = splat(0)
        for channel in range(3):
            apart = load(sample, channel, first + i) - load(moments, channel, i)
            store(load(moments, channel, i) + where(absorbed, 1, rate) * apart, moments, channel, i)
            luma, chroma = (luma, chroma + apart * apart / 2) if channel else (apart * apart, chroma)
        for row, square in ((_VARIANCES, luma), (_VARIANCES + 1, chroma)):
            variance = load(moments, row, i)
            variance += rate * (minimum(square, rules.greatest_square * (variance + slack)) - variance)
            store(maximum(variance, 1e-3), moments, row, i)


@kernel
def _update(
    model: Expansion,
    moments: Floats,
    sample: Bytes,
    cells: np.ndarray,
    novelty: Floats,
    elapsed: np.ndarray,
    absorb_seconds: float,
    contrast: float,
    rules: Rules,
    work: _Work,
) -> None:
    values, around, pace = work.pictures[1], work.pictures[2], work.pictures[3]
    for visit in range(len(cells)):
        cell, first = cells[visit], visit * AREA
        _evaluate(model, cell, sample, first, values, work.terms)
        for i in range(0, AREA, LANES):
            allowed = clip((of_block(novelty[cell], i) + 0.75) * rules.per_novelty, rules.unconfirmed, rules.ceiling)
            bits = where(load(sample, 0, first + i) == UNSEEN, 0, silk.surprise(load(values, i)))
            store(minimum(bits, allowed), around, i)
        blur(around, rules.hold_radius, work.spare)
        _update_moments(moments[cell], sample, first, around, elapsed[visit], absorb_seconds, contrast, rules, pace)
        if model.weights.shape[1] == 1:
            _centre_on_mean(model, cell, moments[cell], 1.0)
        else:
            _step(model, cell, sample, first, values, pace, elapsed[visit], rules)
        _set_bandwidth(model, cell, moments[cell], contrast, rules, work)


@kernel
def _surprise(model: Expansion, samples: Bytes, cells: np.ndarray, out: Bytes, terms: Floats) -> None:
    start = 0
    while start < len(cells):
        stop = start + 1
        while stop < len(cells) and cells[stop] == cells[start]:
            stop += 1
        for group in range(_GROUPS):
            silk.prepare_terms(model, cells[start] * _GROUPS + group, terms)
            for place in range(start * AREA + group * LANES, stop * AREA, AREA):
                bits = silk.surprise(silk.rough_value(terms, samples, place))
                store(minimum(bits * STEPS_PER_BIT + 0.5, 255), out, place)
        start = stop


class ColourModel:
    """With one support, that is the mean, and the model is a plain Gaussian."""

    def __init__(self, grid: Grid, supports: int) -> None:
        self.grid = grid
        self.rules = RULES._replace(luma_width=1.0, chroma_width=1.5, luma_floor=0.1) if supports == 1 else RULES
        self.moments = aligned_zeros(grid.cells, 6, AREA)
        self.expansion = Expansion.empty(supports, aligned_zeros(3, grid.cells * AREA))
        self._work = _Work(aligned_zeros(4, AREA), aligned_zeros(CELL, 2 * CELL), silk.room_for_terms(self.expansion))

    def state(self) -> State:
        return {"moments": self.moments, **self.expansion._asdict()}

    def surprise(self, samples: Bytes, cells: np.ndarray) -> Bytes:
        """In STEPS_PER_BIT, for samples (3, len(cells) * AREA)."""
        out = np.empty(samples.shape[1], np.uint8)
        _surprise(self.expansion, samples, cells, out, self._work.terms)
        return out

    def learn(self, samples: Bytes, scene: Scene) -> None:
        """Start from samples (time, 3, locations) that may show objects."""
        # With rows of exactly 4 KB, one pixel's samples would compete for one set of the cache.
        work = self._work._replace(pictures=aligned_zeros(2 * len(samples) + 2, AREA + LANES))
        _learn(self.expansion, self.moments, samples, scene, self.rules, work)

    def update(
        self,
        sample: Bytes,
        cells: np.ndarray,
        novelty: Floats,
        elapsed: np.ndarray,
        absorb_seconds: float,
        contrast: float,
    ) -> None:
        """Learn from a sample of some cells, each of which last learned `elapsed` seconds ago."""
        pace = elapsed, absorb_seconds, contrast
        _update(self.expansion, self.moments, sample, cells, novelty, *pace, self.rules, self._work)

    def snapshot(self, shape: tuple[int, int], stride: int) -> Snapshot:
        y, x = np.ix_(*(np.arange(0, side, stride) for side in shape))
        locations = (y // CELL * self.grid.columns + x // CELL) * AREA + y % CELL * CELL + x % CELL
        return silk.snapshot(self.expansion, locations)
