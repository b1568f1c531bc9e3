"""What a tile tells the whole-frame step about each pixel, in one byte.

The top three bits are its surprise, the next three its patch's novelty, and the last two say whether a sharp edge
has appeared or vanished there.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.adaptive.cells import AREA, BLACK, BLOCK, BLOCKS, NEUTRAL, WHITE, Visits, of_block
from dynbg_batch.models.adaptive.colour import ColourModel
from dynbg_batch.models.data import CELL, Bytes, Floats
from dynbg_batch.models.dtm.state import aligned_zeros
from dynbg_batch.models.jit import Input, helper, inline, kernel
from dynbg_batch.models.lanes import (
    LANES,
    Vector,
    any_lane,
    clip,
    floor,
    lane_numbers,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)
from dynbg_batch.models.silk import STEPS_PER_BIT

SURPRISE, NOVELTY, APPEARED, VANISHED = 32, 4, 2, 1  # what one step of each adds
MOST = 7

_SEEN, _MEAN, _APART, _VOTE, _SHADE, _STEP, _CHANGE = 0, 3, 6, 7, 8, 9, 10  # rows of the work space
_START = 2 * CELL  # of a cell in such a row, so that loads may reach beyond it
_DARK = BLACK - 4  # luma is measured from here, so that its ratios stay finite


class Rules(NamedTuple):
    look: float = 1.0  # the novelty from which a cell's pixels are looked at
    least_novelty: float = 1.5
    novelty_step: float = 0.75
    odd_hue: float = 14.0  # chroma bandwidths from the mean. No wave or leaf goes as far: beyond, it adds novelty.
    most_for_hue: float = 3.0  # steps of novelty
    ceiling: float = 20.0  # bits of surprise
    fringe: float = 14.0  # the most surprise of a pixel that differs from the mean as much as those around it
    unrest: float = 3.3  # the most surprise of one that differs as much as the whole frame does
    sharp: float = 0.4  # an edge, relative to the difference around it
    edge_noise: float = 3.5  # and to the bandwidth
    darkest_shadow: float = 0.35
    brightest_light: float = 1.5
    shadow_tint: float = 0.1  # of the scene's contrast
    texture_match: float = 1.6
    faint: float = 0.3  # a change of brightness below this share is more likely light than an object
    faint_weight: float = 0.3
    shadow_surprise: float = 3.0


RULES = Rules()


@inline
def _steps(work: Floats, row: int, place: int) -> tuple[Vector, Vector]:
    """Differences between a pixel's neighbours, across and down. They are 0 where one lies outside the cell."""
    x, y, at = lane_numbers() + place % CELL, place // CELL, _START + place
    across = where((x > 0) & (x < CELL - 1), load(work, row, at + 1) - load(work, row, at - 1), 0)
    return across, load(work, row, at + CELL) - load(work, row, at - CELL) if 0 < y < CELL - 1 else splat(0)


@helper
def _block_means(work: Floats, row: int, out: Floats) -> None:
    for top in range(BLOCKS):
        for x in range(0, CELL, LANES):
            total = splat(0)
            for y in range(top * BLOCK, (top + 1) * BLOCK):
                total += load(work, row, _START + y * CELL + x)
            store(total, work, row, x)
        for left in range(BLOCKS):
            mean = np.float32(0)
            for x in range(left * BLOCK, (left + 1) * BLOCK):
                mean += work[row, x]
            out[top, left] = mean / BLOCK**2


@helper
def _spread(blocks: Floats, out: Floats) -> None:
    """The mean of the 3 x 3 blocks around each."""
    for top in range(BLOCKS):
        for left in range(BLOCKS):
            total = np.float32(0)
            for y in (max(top - 1, 0), top, min(top + 1, BLOCKS - 1)):
                total += blocks[y, max(left - 1, 0)] + blocks[y, left] + blocks[y, min(left + 1, BLOCKS - 1)]
            out[top, left] = total / 9


@helper
def _compare(samples: Bytes, first: int, mean: Floats, contrast: float, rules: Rules, work: Floats) -> None:
    """How each pixel and its edges differ from the mean, and its vote for being the background in other light.

    A shadow keeps the background's hue and texture. An object of the same hue hides the texture.
    """
    for channel in range(3):
        zero = splat(NEUTRAL if channel else _DARK)
        for i in range(0, AREA, LANES):
            store(load(samples, channel, first + i) - zero, work, _SEEN + channel, _START + i)
            store(load(mean, channel, i) - zero, work, _MEAN + channel, _START + i)
    for i in range(0, AREA, LANES):
        ratio = load(work, _SEEN, _START + i) / load(work, _MEAN, _START + i)
        apart = tint = step = change = vote = splat(0)
        for channel in range(3):
            seen, usual = load(work, _SEEN + channel, _START + i), load(work, _MEAN + channel, _START + i)
            across, down = _steps(work, _SEEN + channel, i)
            usual_across, usual_down = _steps(work, _MEAN + channel, i)
            texture = abs(usual_across) + abs(usual_down)
            apart, tint = apart + abs(seen - usual), tint + abs(seen - ratio * usual)
            step += abs(across - usual_across) + abs(down - usual_down)
            change += abs(across) + abs(down) - texture
            if channel == 0:
                mismatch = abs(across - ratio * usual_across) + abs(down - ratio * usual_down)
                vote = ratio * texture - rules.texture_match * minimum(mismatch, ratio * texture + 0.2 * contrast)
        vote += rules.faint_weight * contrast * (rules.faint - abs(ratio - 1))
        shade = (ratio > rules.darkest_shadow) & (ratio < rules.brightest_light)
        shade &= tint < rules.shadow_tint * contrast + 1
        store(apart, work, _APART, _START + i)
        store(where(shade & (abs(ratio - 1) > 0.05), vote, 0), work, _VOTE, _START + i)
        store(where(shade, 1, 0), work, _SHADE, _START + i)
        store(step, work, _STEP, _START + i)
        store(change, work, _CHANGE, _START + i)


@kernel
def _write(
    samples: Bytes,
    surprise: Bytes,
    novelty: Input,
    moments: Floats,
    bandwidth: Floats,
    conditions: Input,
    visits: Visits,
    rules: Rules,
    out: Bytes,
    work: Floats,
    blocks: Floats,
) -> None:
    apart, around, votes, nearby_votes = blocks[0], blocks[1], blocks[2], blocks[3]
    for visit in range(len(visits.cell)):
        first, t, cell = visit * AREA, visits.frame[visit], visits.cell[visit]
        most = splat(0)
        for i in range(0, AREA, LANES):
            most = maximum(most, load(surprise, first + i))
        if not any_lane(most > rules.ceiling / 2 * STEPS_PER_BIT):
            continue
        now, (row, column) = conditions[t], divmod(cell, out.shape[2] // CELL)
        _compare(samples, first, moments[cell], now["contrast"], rules, work)
        _block_means(work, _APART, apart)
        _block_means(work, _VOTE, votes)
        _spread(apart, around)
        _spread(votes, nearby_votes)
        clipped = (WHITE - 3) * now["gain"][0] + now["offset"][0] - _DARK
        for i in range(0, AREA, LANES):
            at, typical = _START + i, of_block(around, i) + 1
            bits = minimum(load(surprise, first + i) * (1 / STEPS_PER_BIT), rules.ceiling)
            bits = minimum(bits, load(work, _APART, at) * minimum(rules.fringe / typical, rules.unrest / now["unrest"]))
            relit = (maximum(of_block(votes, i), of_block(nearby_votes, i)) > 0) & (load(work, _SHADE, at) > 0)
            luma = load(work, _SEEN, at)
            relit |= (luma >= clipped) & (luma < load(work, _MEAN, at))  # it is as bright as the camera can say
            bits = where(relit, minimum(bits, rules.shadow_surprise), bits)

            luma_width, chroma_width = load(bandwidth, 0, cell * AREA + i), load(bandwidth, 1, cell * AREA + i)
            sharp = load(work, _STEP, at) > rules.sharp * typical + rules.edge_noise * luma_width
            edge = where(sharp, where(load(work, _CHANGE, at) > 0, APPEARED, VANISHED), 0)

            hue = (load(work, _APART, at) - abs(luma - load(work, _MEAN, at))) / chroma_width
            level = (of_block(novelty[visit], i) - rules.least_novelty) * (1 / rules.novelty_step) + 1
            level += where(level >= 1, clip(0.5 * (hue - rules.odd_hue), 0, rules.most_for_hue), 0)
            byte = SURPRISE * floor(bits * (MOST / rules.ceiling) + 0.5) + NOVELTY * floor(clip(level, 0, MOST)) + edge
            store(byte, out, t, row * CELL + i // CELL, column * CELL + i % CELL)


def write_evidence(
    samples: Bytes,
    surprise: Bytes,
    novelty: Floats,
    colour: ColourModel,
    conditions: np.ndarray,
    visits: Visits,
    out: Bytes,
) -> None:
    """Fill the visited cells of `out` (time, height, width)."""
    work = aligned_zeros(_CHANGE + 1, AREA + 2 * _START), np.empty((4, BLOCKS, BLOCKS), np.float32)
    model = colour.moments, colour.expansion.bandwidth
    _write(samples, surprise, novelty, *model, conditions, visits, RULES, out, *work)
