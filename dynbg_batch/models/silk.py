"""SILK (Cheng, Wang, Schuurmans, Caelli and Vishwanathan, 2006): a bounded kernel expansion for each location.

A location's model is f(x) = Σ weight · exp(-½ ‖(x - support) / bandwidth‖²). Locations come in groups of
sixteen, and arrays indexed by location are flat.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.data import Bytes, Floats, Snapshot
from dynbg_batch.models.dtm.state import aligned_zeros
from dynbg_batch.models.jit import inline, kernel
from dynbg_batch.models.lanes import (
    LANES,
    Vector,
    any_lane,
    bits_of_float,
    clip,
    float_with_bits,
    load,
    maximum,
    splat,
    store,
    where,
)

STEPS_PER_BIT = 8

_OCTAVE = float(2**23)  # what doubling a float32 adds to its bits
_ONE = 127 * _OCTAVE  # the bits of 1.0
_TO_OCTAVES = float(np.sqrt(0.5 / np.log(2)))  # exp(-½ d²) = 2 ** -(d * _TO_OCTAVES)²
_TO_BITS = _TO_OCTAVES * float(np.sqrt(_OCTAVE))
_NEGLIGIBLE = 2.0**-60  # smaller terms are dropped before they can become slow subnormal numbers


class Expansion(NamedTuple):
    supports: np.ndarray  # (groups, N, channels, 16), uint8 or float32 like the samples
    weights: Floats  # (groups, N, 16)
    bandwidth: Floats  # (channels, locations)

    @classmethod
    def empty(cls, size: int, bandwidth: Floats, dtype: type = np.uint8) -> "Expansion":
        channels, locations = bandwidth.shape
        groups = locations // LANES
        return cls(np.zeros((groups, size, channels, LANES), dtype), aligned_zeros(groups, size, LANES), bandwidth)


@inline
def _power_of_half(exponent: Vector) -> Vector:
    """2 ** -exponent, to a relative error of 1e-5."""
    whole = bits_of_float(float_with_bits(127 - exponent))  # rounded down, by way of an integer
    part = (127 - whole) - exponent
    series = 1.0000026 + part * (0.69300383 + part * (0.24144276 + part * (0.05201146 + part * 0.01353417)))
    return float_with_bits(whole * _OCTAVE) * series


@inline
def _value(model: Expansion, group: int, sample: np.ndarray, scaled: Floats) -> Vector:
    size, channels = model.supports.shape[1:3]
    first = group * LANES
    for channel in range(channels):
        store(_TO_OCTAVES / load(model.bandwidth, channel, first), scaled, channel)
    value = splat(0)
    for j in range(size):
        exponent = splat(0)
        for channel in range(channels):
            apart = (load(sample, channel, first) - load(model.supports, group, j, channel)) * load(scaled, channel)
            exponent += apart * apart
        value += where(exponent < 60, _power_of_half(clip(exponent, 0, 60)), 0) * load(model.weights, group, j)
    return value


@kernel
def _evaluate(model: Expansion, sample: np.ndarray, values: Floats, scaled: Floats) -> None:
    for group in range(len(model.weights)):
        store(_value(model, group, sample, scaled), values, group * LANES)


def evaluate(model: Expansion, sample: np.ndarray) -> Floats:
    """f(x) of (10) for one sample (channels, locations)."""
    values = np.empty(sample.shape[1], np.float32)
    _evaluate(model, sample, values, np.empty((len(sample), LANES), np.float32))
    return values


@kernel
def update(model: Expansion, sample: np.ndarray, values: Floats, pace: Floats, damping: float, cutoff: float) -> None:
    """The implicit step (5), given `values` = f(sample). Each location's τ and C are scaled by its `pace`."""
    size, channels = model.supports.shape[1:3]
    for group in range(len(model.weights)):
        first = group * LANES
        kept = 1 - damping * load(pace, first)
        new = clip(1 - kept * load(values, first), 0, kept * cutoff * load(pace, first))
        lightest, place = splat(np.inf), splat(-1)
        for j in range(size):
            weight = load(model.weights, group, j) * kept
            store(where(weight > _NEGLIGIBLE, weight, 0), model.weights, group, j)
            place = where(weight < lightest, j, place)
            lightest = where(weight < lightest, weight, lightest)
        for j in range(size):
            replaced = (place == j) & (new > lightest)
            if any_lane(replaced):
                store(where(replaced, new, load(model.weights, group, j)), model.weights, group, j)
                for channel in range(channels):
                    support = where(replaced, load(sample, channel, first), load(model.supports, group, j, channel))
                    store(support, model.supports, group, j, channel)


@kernel
def _surprise(model: Expansion, samples: Bytes, blocks: np.ndarray, span: int, out: Bytes, terms: Floats) -> None:
    size, start = model.supports.shape[1], 0
    while start < len(blocks):
        stop = start + 1
        while stop < len(blocks) and blocks[stop] == blocks[start]:
            stop += 1
        for offset in range(0, span, LANES):
            first = blocks[start] * span + offset
            group = first // LANES
            y_scale = _TO_BITS / load(model.bandwidth, 0, first)
            u_scale = _TO_BITS / load(model.bandwidth, 1, first)
            v_scale = _TO_BITS / load(model.bandwidth, 2, first)
            for j in range(size):
                store(load(model.supports, group, j, 0) * y_scale, terms, j, 0)
                store(load(model.supports, group, j, 1) * u_scale, terms, j, 1)
                store(load(model.supports, group, j, 2) * v_scale, terms, j, 2)
                store(bits_of_float(load(model.weights, group, j)), terms, j, 3)
            for place in range(start * span + offset, stop * span, span):
                y, u, v = load(samples, 0, place), load(samples, 1, place), load(samples, 2, place)
                y, u, v = y * y_scale, u * u_scale, v * v_scale
                value = splat(0)
                for j in range(size):
                    dy, du, dv = y - load(terms, j, 0), u - load(terms, j, 1), v - load(terms, j, 2)
                    # A float's bits are nearly its logarithm, so subtracting from them multiplies by the kernel.
                    value += float_with_bits(maximum(load(terms, j, 3) - dy * dy - du * du - dv * dv, _OCTAVE))
                store(clip((_ONE - bits_of_float(value)) * (STEPS_PER_BIT / _OCTAVE) + 0.5, 0, 255), out, place)
        start = stop


def surprise(model: Expansion, samples: Bytes, blocks: np.ndarray, span: int) -> Bytes:
    """-log2 f(x) in STEPS_PER_BIT, to within a quarter of a bit, between 0 and 255.

    `samples` (3, len(blocks) * span) are of the blocks of `span` locations that have these numbers.
    """
    out = np.empty(samples.shape[1], np.uint8)
    _surprise(model, samples, blocks, span, out, aligned_zeros(model.supports.shape[1], 4, LANES))
    return out


@kernel
def values_of(surprises: Bytes, values: Floats) -> None:
    """f(x) again, for `update`."""
    for first in range(0, len(values), LANES):
        store(float_with_bits(_ONE - load(surprises, first) * (_OCTAVE / STEPS_PER_BIT)), values, first)


def snapshot(model: Expansion, locations: np.ndarray, most: int | None = None) -> Snapshot:
    """The heaviest supports of a grid of locations, in that order."""
    groups, lanes = np.divmod(locations, LANES)
    weights, supports = model.weights[groups, :, lanes], model.supports[groups, :, :, lanes]
    order = np.argsort(-weights, kind="stable")[..., :most]
    axes = "row", "column", "support"
    return {
        "silk_weight": (axes, np.take_along_axis(weights, order, 2)),
        "silk_support": ((*axes, "channel"), np.take_along_axis(supports, order[..., None], 2)),
        "silk_bandwidth": (("row", "column", "channel"), model.bandwidth.T[locations]),
    }
