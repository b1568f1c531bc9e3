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
"""Of a surprise that is kept in a byte."""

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
    def empty(cls, size: int, bandwidth: Floats, dtype: type = np.uint8) -> Expansion:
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


@inline
def step(
    model: Expansion, group: int, sample: np.ndarray, place: int, value: Vector, damping: Vector, cutoff: Vector
) -> None:
    """The implicit step (5) for one group, whose samples x begin at `place`, given f(x), τ and C."""
    size, channels = model.supports.shape[1:3]
    kept = 1 - damping
    new = clip(1 - kept * value, 0, kept * cutoff)
    lightest, slot = splat(np.inf), splat(-1)
    for j in range(size):
        weight = load(model.weights, group, j) * kept
        store(where(weight > _NEGLIGIBLE, weight, 0), model.weights, group, j)
        slot = where(weight < lightest, j, slot)
        lightest = where(weight < lightest, weight, lightest)
    for j in range(size):
        replaced = (slot == j) & (new > lightest)
        if any_lane(replaced):
            store(where(replaced, new, load(model.weights, group, j)), model.weights, group, j)
            for channel in range(channels):
                support = where(replaced, load(sample, channel, place), load(model.supports, group, j, channel))
                store(support, model.supports, group, j, channel)


@kernel
def update(model: Expansion, sample: np.ndarray, values: Floats, pace: Floats, damping: float, cutoff: float) -> None:
    """One step for every location, given `values` = f(sample). Each location's τ and C are scaled by its `pace`."""
    for group in range(len(model.weights)):
        first = group * LANES
        step(model, group, sample, first, load(values, first), damping * load(pace, first), cutoff * load(pace, first))


def room_for_terms(model: Expansion) -> Floats:
    return aligned_zeros(model.weights.shape[1] + 1, 4, LANES)


@inline
def prepare_terms(model: Expansion, group: int, terms: Floats) -> None:
    """A group's three-channel supports, ready for any number of calls to `rough_value`."""
    size = len(terms) - 1
    for channel in range(3):
        scale = _TO_BITS / load(model.bandwidth, channel, group * LANES)
        store(scale, terms, size, channel)
        for j in range(size):
            store(load(model.supports, group, j, channel) * scale, terms, j, channel)
    for j in range(size):
        store(bits_of_float(load(model.weights, group, j)), terms, j, 3)


@inline
def rough_value(terms: Floats, sample: Bytes, place: int) -> Vector:
    """f(x) to within 7%, for the samples that begin at `place`."""
    size = len(terms) - 1
    y = load(sample, 0, place) * load(terms, size, 0)
    u = load(sample, 1, place) * load(terms, size, 1)
    v = load(sample, 2, place) * load(terms, size, 2)
    value = splat(0)
    for j in range(size):
        dy, du, dv = y - load(terms, j, 0), u - load(terms, j, 1), v - load(terms, j, 2)
        # A float's bits are nearly its logarithm, so subtracting from them multiplies by the kernel.
        value += float_with_bits(maximum(load(terms, j, 3) - dy * dy - du * du - dv * dv, _OCTAVE))
    return value


@inline
def surprise(value: Vector) -> Vector:
    """-log2 f(x), to within a tenth of a bit."""
    return maximum((_ONE - bits_of_float(value)) * (1 / _OCTAVE), 0)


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
