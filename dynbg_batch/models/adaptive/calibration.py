"""Turns each location's distance from its model into *novelty*, on one scale for calm walls and for surf.

Distances are logarithms to base 2. Novelty is how far one lies above the bar that its location has earned.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from dynbg_batch.models.adaptive.cells import BLOCKS
from dynbg_batch.models.data import Floats, State


class Rules(NamedTuple):
    quantile: float = 0.45  # of the distances, as the usual level: low, so that busy traffic does not raise it
    level_speed: float = 0.4  # doublings a second
    level_leak: float = 0.3  # the share of that speed left under an object
    first_quantile: float = 0.15
    first_lasting: int = 5  # samples in a row; an excursion as long as this is an object
    first_reach: float = 2.0  # how far above the usual level a volume may be to enter the first model
    ordinary: float = 2.0  # novelty below which a volume is learned
    reach: float = 4.5  # but never further above the usual level than this
    tail_weight: float = 1.6
    tail_seconds: float = 20.0
    tail_cap: float = 5.0
    object: float = 7.0  # excursions beyond this, or that last, are objects and not gusts
    excursion: float = 3.2
    excursion_seconds: float = 1.3
    neighbour_margin: float = 0.5  # how much calmer than its cell a location may claim to be


RULES = Rules()


def cell_means(values: Floats) -> Floats:
    """Each location's cell mean. The sums are spelled out so that their order cannot depend on the tile's shape."""
    rows = reduce(np.add, (values[i::BLOCKS] for i in range(BLOCKS)))
    cells = reduce(np.add, (rows[:, i::BLOCKS] for i in range(BLOCKS)))
    return (cells / np.float32(BLOCKS**2)).repeat(BLOCKS, 0).repeat(BLOCKS, 1)


def usual_level(distances: Floats) -> Floats:
    rank = int(RULES.first_quantile * (len(distances) - 1))
    return np.sort(distances, axis=0)[rank]


class Calibration:
    def __init__(self, shape: tuple[int, int]) -> None:
        self.values = np.zeros((5, *shape), np.float32)
        self.level, self.tail, self.excited_for, self.held_for, self.bar = self.values

    def state(self) -> State:
        return {"calibration": self.values}

    def start(self, distances: Floats) -> None:
        self.values[:] = 0
        self.level[:] = np.maximum(usual_level(distances), 0)
        above = distances - self.level
        excited = above > RULES.excursion
        lasting = ndimage.grey_opening(excited, (RULES.first_lasting, 1, 1))
        self.tail[:] = sum(self._tail_of(above) * (above < RULES.object) * ~lasting) / len(distances)

    @staticmethod
    def _tail_of(above: Floats) -> Floats:
        return np.square(above.clip(0, RULES.tail_cap))

    def set_bar(self, noise: Floats) -> None:
        """Raise the bar where gusts are common, and in calm spots beside restless ones, which a gust will reach."""
        energy = noise * np.exp2(self.level)
        lift = np.maximum(np.log2(cell_means(energy) / energy) - RULES.neighbour_margin, 0)
        self.bar[:] = self.level + RULES.tail_weight * np.sqrt(cell_means(self.tail)) + lift

    def observe(self, distance: Floats, elapsed: float) -> np.ndarray:
        """Learn from one frame, and say where it showed only background."""
        above = distance - self.level
        ordinary = (distance - self.bar < RULES.ordinary) & (above < RULES.reach)
        self.held_for[:] = (self.held_for + elapsed) * ~ordinary
        self.excited_for[:] = (self.excited_for + elapsed) * (above > RULES.excursion)
        gust = (self.excited_for <= max(RULES.excursion_seconds, elapsed)) & (above < RULES.object)
        self.tail += gust * (self._tail_of(above) - self.tail) * (elapsed / RULES.tail_seconds)
        step = np.where(above > 0, RULES.quantile * np.where(ordinary, 1, RULES.level_leak), RULES.quantile - 1)
        self.level[:] = np.maximum(self.level + RULES.level_speed * elapsed * step, 0)
        return ordinary
