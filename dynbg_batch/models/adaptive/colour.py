"""A tile's colour models, which say how surprising each pixel is.

Beside its SILK expansion, a pixel keeps its mean and variance, which set the kernel's bandwidth.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models import silk
from dynbg_batch.models.adaptive.cells import AREA, UNSEEN, Grid, blur, of_block
from dynbg_batch.models.data import CELL, Bytes, Floats, Snapshot, State
from dynbg_batch.models.dtm.state import aligned_zeros
from dynbg_batch.models.jit import helper, kernel
from dynbg_batch.models.lanes import LANES, Vector, clip, load, maximum, minimum, splat, sqrt, store, where
from dynbg_batch.models.silk import STEPS_PER_BIT

LUMA_VARIANCE, CHROMA_VARIANCE, HELD_FOR = 3, 4, 5  # the rows of a cell's moments, after its mean Y, U and V


class Rules(NamedTuple):
    luma_width: float = 0.5  # bandwidth, in standard deviations
    chroma_width: float = 1.2
    luma_floor: float = 0.08  # least bandwidth, as a share of the scene's contrast
    chroma_floor: float = 0.04
    support_seconds: float = 40.0  # SILK's memory
    cutoff: float = 0.05  # SILK's C
    moment_seconds: float = 13.0
    first_reach: float = 2.5  # how many usual deviations from the median a pixel may be to enter the first model
    hold: float = 5.0  # the mean surprise, in bits, around a pixel that is not learned
    unconfirmed: float = 4.0  # the most that a pixel adds to that where its patch is not novel
    per_novelty: float = 4.0
    at_no_novelty: float = 3.0
    ceiling: float = 20.0
    pool: float = 5.0
    square_cap: float = 3.0
    q0: float = 0.3
    hb: float = 3.0


RULES = Rules()


class _Work(NamedTuple):
    pictures: Floats  # (any, AREA)
    spare: Floats


@helper
def _set_bandwidth(moments: Floats, cell: int, contrast: float, rules: Rules, bandwidth: Floats, work: _Work) -> None:
    variance = work.pictures[0]
    for row, width, floor in (
        (LUMA_VARIANCE, rules.luma_width, rules.luma_floor),
        (CHROMA_VARIANCE, rules.chroma_width, rules.chroma_floor),
    ):
        for i in range(0, AREA, LANES):
            store(load(moments, cell, row, i), variance, i)
        blur(variance, int(rules.pool), work.spare)
        for i in range(0, AREA, LANES):
            value = sqrt(load(variance, i) * width**2 + ((floor * contrast) ** 2 + 0.25))
            store(value, bandwidth, 0 if row == LUMA_VARIANCE else 1, cell * AREA + i)
            store(value, bandwidth, 2, cell * AREA + i)


@helper
def _quantile(pictures: Floats, place: int, share: float) -> Vector:
    """Of values from 0 to 255, to a quarter. Bisection needs no sorting, and so suits vectors."""
    low, step = splat(0), 128.0
    while step >= 0.25:
        below = splat(0)
        for t in range(len(pictures)):
            below += where(load(pictures, t, place) < low + step, 1, 0)
        low, step = where(below <= share * (len(pictures) - 1), low + step, low), step / 2
    return low


@kernel
def _first_moments(samples: Bytes, contrast: float, rules: Rules, moments: Floats, kept: Bytes, work: _Work) -> None:
    """Moments of the samples (time, 3, locations) near their median, and which those are."""
    count = len(samples)
    usual, apart, blurred = work.pictures[0], work.pictures[1 : count + 1], work.pictures[count + 1 :]
    for cell in range(len(moments)):
        first, mean = cell * AREA, moments[cell]
        apart[:] = 0
        for channel in range(3):
            for i in range(0, AREA, LANES):
                for t in range(count):
                    store(load(samples, t, channel, first + i), blurred, t, i)
                median = _quantile(blurred, i, 0.5)
                store(median, mean, channel, i)
                for t in range(count):
                    store(load(apart, t, i) + abs(load(blurred, t, i) - median), apart, t, i)
        for t in range(count):
            for i in range(0, AREA, LANES):
                store(load(apart, t, i), blurred, t, i)
            blur(blurred[t], 2, work.spare)
        for i in range(0, AREA, LANES):
            store(_quantile(blurred, i, rules.q0) + (0.03 * contrast + 0.4), usual, i)
        blur(usual, 7, work.spare)
        for t in range(count):
            for i in range(0, AREA, LANES):
                store(minimum(load(apart, t, i) / load(usual, i), 2 * rules.first_reach), apart, t, i)
            blur(apart[t], 2, work.spare)
        for i in range(0, AREA, LANES):
            total = y = u = v = luma = chroma = splat(0)
            for t in range(count):
                weight = where(load(apart, t, i) < rules.first_reach, 1, 0)
                store(weight, kept, t, first + i)
                dy = weight * (load(samples, t, 0, first + i) - load(mean, 0, i))
                du = weight * (load(samples, t, 1, first + i) - load(mean, 1, i))
                dv = weight * (load(samples, t, 2, first + i) - load(mean, 2, i))
                total, y, u, v = total + weight, y + dy, u + du, v + dv
                luma, chroma = luma + dy * dy, chroma + du * du + dv * dv
            share = 1 / maximum(total, 1)
            y, u, v = y * share, u * share, v * share
            store(load(mean, 0, i) + y, mean, 0, i)
            store(load(mean, 1, i) + u, mean, 1, i)
            store(load(mean, 2, i) + v, mean, 2, i)
            store(maximum(luma * share - y * y, 0), mean, LUMA_VARIANCE, i)
            store(maximum(chroma * share - u * u - v * v, 0) / 2, mean, CHROMA_VARIANCE, i)
            store(0, mean, HELD_FOR, i)


@kernel
def _set_bandwidths(moments: Floats, contrast: float, rules: Rules, bandwidth: Floats, work: _Work) -> None:
    for cell in range(len(moments)):
        _set_bandwidth(moments, cell, contrast, rules, bandwidth, work)


@kernel
def _update_moments(
    moments: Floats,
    sample: Bytes,
    surprise: Bytes,
    novelty: Floats,
    elapsed: float,
    absorb_seconds: float,
    contrast: float,
    rules: Rules,
    pace: Floats,
    work: _Work,
) -> None:
    """Learn all but the pixels under objects, whose `pace` is 0 until they have been held for too long."""
    around, slack = work.pictures[0], (rules.chroma_floor * contrast) ** 2
    for cell in range(len(moments)):
        first, mine = cell * AREA, moments[cell]
        for i in range(0, AREA, LANES):
            allowed = of_block(novelty[cell], i) * rules.per_novelty + rules.at_no_novelty
            bits = load(surprise, first + i) * (1 / STEPS_PER_BIT)
            bits = where(load(sample, 0, first + i) == UNSEEN, 0, bits)
            store(minimum(bits, clip(allowed, rules.unconfirmed, rules.ceiling)), around, i)
        blur(around, int(rules.hb), work.spare)
        for i in range(0, AREA, LANES):
            held = load(around, i) > rules.hold
            held_for = where(held, load(mine, HELD_FOR, i) + elapsed, 0)
            absorbed = held_for > absorb_seconds
            held |= load(sample, 0, first + i) == UNSEEN
            store(held_for, mine, HELD_FOR, i)
            store(where(held & ~absorbed, 0, 1), pace, first + i)
            rate, chroma = where(held, 0, elapsed / rules.moment_seconds), splat(0)
            luma = chroma
            for channel in range(3):
                apart = load(sample, channel, first + i) - load(mine, channel, i)
                store(load(mine, channel, i) + where(absorbed, 1, rate) * apart, mine, channel, i)
                luma, chroma = (luma, chroma + apart * apart / 2) if channel else (apart * apart, chroma)
            for row, square in ((LUMA_VARIANCE, luma), (CHROMA_VARIANCE, chroma)):
                variance = load(mine, row, i)
                variance += rate * (minimum(square, rules.square_cap * (variance + slack)) - variance)
                store(maximum(variance, 1e-3), mine, row, i)


class ColourModel:
    """With one support, that is the mean, and the model is a plain Gaussian."""

    def __init__(self, grid: Grid, supports: int) -> None:
        self.grid, self.is_plain = grid, supports == 1
        self.rules = RULES._replace(luma_width=1.2, chroma_width=1.5, luma_floor=0.1) if self.is_plain else RULES
        self.moments = aligned_zeros(grid.cells, 6, AREA)
        self.expansion = silk.Expansion.empty(supports, aligned_zeros(3, grid.cells * AREA))

    def state(self) -> State:
        return {"moments": self.moments, **self.expansion._asdict()}

    def surprise(self, samples: Bytes, cells: np.ndarray) -> Bytes:
        return silk.surprise(self.expansion, samples, cells, AREA)

    def _work(self, pictures: int = 1) -> _Work:
        return _Work(aligned_zeros(pictures, AREA), aligned_zeros(CELL, 2 * CELL))

    def _step(self, sample: Bytes, surprise: Bytes, pace: Floats, elapsed: float) -> None:
        values = np.empty(len(surprise), np.float32)
        silk.values_of(surprise, values)
        silk.update(self.expansion, sample, values, pace, elapsed / self.rules.support_seconds, self.rules.cutoff)

    def _centre_on_mean(self, weight: float) -> None:
        means = self.moments[:, :3].reshape(-1, 3, AREA // LANES, LANES).swapaxes(1, 2) + 0.5
        self.expansion.supports.reshape(*means.shape[:2], -1, 3, LANES)[:, :, 0] = means
        self.expansion.weights[:, 0] = weight

    def learn(self, samples: Bytes, contrast: float) -> None:
        """Start from samples (time, 3, locations) that may show objects."""
        kept, cells = np.empty_like(samples[:, 0]), np.arange(self.grid.cells)
        work = self._work(2 * len(samples) + 1)
        _first_moments(samples, contrast, self.rules, self.moments, kept, work)
        _set_bandwidths(self.moments, contrast, self.rules, self.expansion.bandwidth, work)
        self.expansion.weights[:] = 0
        self._centre_on_mean(1 if self.is_plain else self.rules.cutoff)
        if not self.is_plain:
            for sample, pace in zip(samples[::-1], kept[::-1], strict=True):  # the nearest in time last
                self._step(sample, self.surprise(sample, cells), pace.astype(np.float32), 0.4)

    def update(self, sample: Bytes, novelty: Floats, elapsed: float, absorb_seconds: float, contrast: float) -> None:
        surprise = self.surprise(sample, np.arange(self.grid.cells))
        pace, work = np.empty(len(surprise), np.float32), self._work()
        _update_moments(
            self.moments, sample, surprise, novelty, elapsed, absorb_seconds, contrast, self.rules, pace, work
        )
        if self.is_plain:
            self._centre_on_mean(1)
        else:
            self._step(sample, surprise, pace, elapsed)
        _set_bandwidths(self.moments, contrast, self.rules, self.expansion.bandwidth, work)

    def snapshot(self, shape: tuple[int, int], stride: int) -> Snapshot:
        y, x = np.ix_(*(np.arange(0, side, stride) for side in shape))
        locations = (y // CELL * self.grid.columns + x // CELL) * AREA + y % CELL * CELL + x % CELL
        return silk.snapshot(self.expansion, locations)
