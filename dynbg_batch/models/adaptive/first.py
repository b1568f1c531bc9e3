"""The background in samples that also show objects, for a first model."""

from typing import NamedTuple

from dynbg_batch.models.adaptive.cells import AREA, blur
from dynbg_batch.models.adaptive.patches import COLOUR_WEIGHT, LUMA_VALUES
from dynbg_batch.models.data import Bytes, Floats
from dynbg_batch.models.jit import Input, helper, kernel
from dynbg_batch.models.lanes import LANES, Vector, load, maximum, minimum, splat, store, where

_REACH = 2.5  # how many usual deviations from the median a pixel may be, and count as background
_USUAL_QUANTILE = 0.3
_MOST_USUAL = 0.35  # of how much the whole scene varies; more is a slow object that covers most of the samples


class Scene(NamedTuple):
    """The survey's typical findings over the samples."""

    contrast: float
    unrest: float


@helper
def _quantile(pictures: Floats, place: int, share: float) -> Vector:
    """Of values from 0 to 255, to a quarter. Bisection needs no sorting, and so suits vectors."""
    found, step = splat(0), 256.0
    for _ in range(10):
        step /= 2
        below, trial = splat(0), found + step
        for t in range(len(pictures)):
            below = where(load(pictures, t, place) < trial, below + 1, below)
        found = where(below <= share * (len(pictures) - 1), trial, found)
    return found


@kernel
def add_distances(quarters: Input, out: Floats, work: Floats) -> None:
    """The squared distance of each quarter in (time, values, quarters) from the median one."""
    for value in range(quarters.shape[1]):
        weight = 1.0 if value < LUMA_VALUES // 4 else COLOUR_WEIGHT
        for i in range(0, quarters.shape[2] - LANES + 1, LANES):
            for t in range(len(quarters)):
                store(load(quarters, t, value, i), work, t)
            median = _quantile(work, 0, 0.5)
            for t in range(len(quarters)):
                apart = (load(work, t) - median) * weight
                store(load(out, t, i) + apart * apart, out, t, i)


@helper
def first_moments(
    samples: Bytes, first: int, scene: Scene, moments: Floats, kept: Floats, work: Floats, spare: Floats
) -> None:
    """A cell's mean Y, U and V and its luma and chroma variance, over the samples for which `kept` becomes 1."""
    count = len(samples)
    usual, apart, blurred = work[0], kept, work[1:]
    for i in range(0, AREA, LANES):
        for channel in range(3):
            for t in range(count):
                store(load(samples, t, channel, first + i), blurred, t, i)
            median = _quantile(blurred, i, 0.5)
            store(median, moments, channel, i)
            for t in range(count):
                store(abs(load(blurred, t, i) - median) + (load(apart, t, i) if channel else splat(0)), apart, t, i)
        for t in range(count):
            store(load(apart, t, i), blurred, t, i)
    for t in range(count):
        blur(blurred[t], 2, spare)
    for i in range(0, AREA, LANES):
        deviation = _quantile(blurred, i, _USUAL_QUANTILE) + (0.03 * scene.contrast + 0.4)
        store(minimum(deviation, _MOST_USUAL * (scene.contrast + scene.unrest)), usual, i)
    blur(usual, 7, spare)
    for t in range(count):
        for i in range(0, AREA, LANES):
            store(minimum(load(apart, t, i) / load(usual, i), 2 * _REACH), apart, t, i)
        blur(apart[t], 2, spare)
    for i in range(0, AREA, LANES):
        total = y = u = v = luma = chroma = splat(0)
        for t in range(count):
            weight = where(load(apart, t, i) < _REACH, 1, 0)
            store(weight, kept, t, i)
            dy = weight * (load(samples, t, 0, first + i) - load(moments, 0, i))
            du = weight * (load(samples, t, 1, first + i) - load(moments, 1, i))
            dv = weight * (load(samples, t, 2, first + i) - load(moments, 2, i))
            total, y, u, v = total + weight, y + dy, u + du, v + dv
            luma, chroma = luma + dy * dy, chroma + du * du + dv * dv
        share = 1 / maximum(total, 1)
        y, u, v = y * share, u * share, v * share
        store(load(moments, 0, i) + y, moments, 0, i)
        store(load(moments, 1, i) + u, moments, 1, i)
        store(load(moments, 2, i) + v, moments, 2, i)
        store(maximum(luma * share - y * y, 0), moments, 3, i)
        store(maximum(chroma * share - u * u - v * v, 0) / 2, moments, 4, i)
