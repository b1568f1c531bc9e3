"""A tile's dynamic textures, which say how novel the patch around each block is."""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.adaptive import calibration, patches
from dynbg_batch.models.adaptive.calibration import Calibration
from dynbg_batch.models.adaptive.cells import BLOCK, BLOCKS, Grid
from dynbg_batch.models.adaptive.first import add_distances
from dynbg_batch.models.adaptive.patches import COLOUR_WEIGHT, LUMA_VALUES, PATCH_VALUES, assemble
from dynbg_batch.models.data import Bytes, Floats, Frames, Snapshot, State
from dynbg_batch.models.dtm import kalman, mixture
from dynbg_batch.models.dtm.snapshot import snapshot
from dynbg_batch.models.dtm.state import Mixtures, Sizes, aligned_zeros, allocate
from dynbg_batch.models.jit import kernel
from dynbg_batch.models.lanes import LANES, any_lane, load, minimum, splat, store, where


class Rules(NamedTuple):
    seconds: float = 50.0  # the memory of a component
    noise_floor: float = 0.015  # of the scene's contrast
    subspace_share: float = 0.2  # of the distance; the rest is the residual
    established: float = 0.25  # the weight from which a component is background


RULES = Rules()


class _Work(NamedTuple):
    places: np.ndarray
    patches: Floats
    scores: Floats


@kernel
def _distances(mixtures: Mixtures, quarters: Bytes, step: int, rules: Rules, work: _Work, out: Floats) -> None:
    """For the volumes that start at every `step`th frame, the least distance from a background component."""
    m, n, _, frames, components = mixtures.sizes
    within, outside = rules.subspace_share / (max(n, 1) * frames), (1 - rules.subspace_share) / (m * frames)
    seen = work.patches[: len(quarters)]
    for group in range(len(mixtures.records)):
        assemble(quarters, work.places, group, seen)
        for v in range(len(out)):
            store(np.inf, out, v, group * LANES)
        for k in range(components):
            background = mixture.weight(mixtures, group, k) >= rules.established
            if not any_lane(background):
                continue
            mixture.score_component(mixtures, group, k, seen, work.scores)
            for v in range(len(out)):
                distance = load(work.scores, kalman.DISTANCE, v * step) * within + 1e-3
                distance += load(work.scores, kalman.RESIDUAL, v * step) * outside
                least = load(out, v, group * LANES)
                store(where(background, minimum(distance, least), least), out, v, group * LANES)


@kernel
def _learn(mixtures: Mixtures, quarters: Bytes, weights: Floats, floor: float, work: _Work) -> None:
    seen = work.patches[: len(quarters)]
    for group in range(len(mixtures.records)):
        assemble(quarters, work.places, group, seen)
        mixture.learn(mixtures, group, seen, weights[group], mixtures.sizes.frames, splat(floor))


@kernel
def _update(mixtures: Mixtures, quarters: Bytes, rates: Floats, floor: float, work: _Work) -> None:
    seen = work.patches[: len(quarters)]
    for group in range(len(mixtures.records)):
        assemble(quarters, work.places, group, seen)
        alpha, beta, match = load(rates, 0, group * LANES), load(rates, 1, group * LANES), load(rates, 2, group * LANES)
        mixture.update(mixtures, group, seen, alpha, beta, match, splat(10 * floor), splat(floor))


class TextureModel:
    def __init__(self, grid: Grid, sizes: Sizes, longest_run: int) -> None:
        self.grid, self.shape = grid, (grid.rows * BLOCKS, grid.columns * BLOCKS)
        longest_run = longest_run * sizes.frames
        self.mixtures = allocate(sizes, patches.group_count(grid), longest_run)
        self.calibration = Calibration(self.shape)
        scratch = aligned_zeros(longest_run, PATCH_VALUES, LANES), aligned_zeros(4, longest_run, LANES)
        self._work = _Work(patches.patch_places(grid), *scratch)
        self._volume = self.room_for(sizes.frames)  # that of the latest frame
        self._quarters = self.room_for(longest_run)
        self._noise = np.zeros(self.shape, np.float32)
        self._distance = np.zeros(self.shape, np.float32)

    def state(self) -> State:
        return {
            "mixtures": self.mixtures.records,
            "volume": self._volume,
            "noise": self._noise,
            **self.calibration.state(),
        }

    def room_for(self, count: int) -> Bytes:
        return np.zeros((count, *patches.quarters_shape(self.grid)), np.uint8)

    def look_at(self, frames: Frames, conditions: np.ndarray, quarters: Bytes) -> None:
        patches.find_quarters(frames, conditions, self.grid, quarters)

    def _as_blocks(self, flat: np.ndarray) -> np.ndarray:
        """A view of values by location, as (..., block rows, block columns)."""
        rows, length = self.shape[0], patches.row_length(self.grid)
        return flat[..., : rows * length].reshape(*flat.shape[:-1], rows, length)[..., :-1]

    def _as_locations(self, blocks: np.ndarray) -> Floats:
        flat = np.zeros((len(blocks), len(self.mixtures.records) * LANES), np.float32)
        self._as_blocks(flat)[:] = blocks
        return flat

    def _distances(self, quarters: Bytes, step: int) -> Floats:
        volumes = (len(quarters) - self.mixtures.sizes.frames) // step + 1
        out = np.empty((volumes, len(self.mixtures.records) * LANES), np.float32)
        _distances(self.mixtures, quarters.reshape(len(quarters), -1), step, RULES, self._work, out)
        return self._as_blocks(np.log2(out, out=out))

    def _scalars(self) -> Floats:
        """Weight, noise and log determinant of each location's heaviest component."""
        scalars = self.mixtures.records[:, :, :3]
        heaviest = np.take_along_axis(scalars, scalars[:, :, :1].argmax(axis=1, keepdims=True), axis=1)
        return self._as_blocks(heaviest[:, 0].swapaxes(0, 1).reshape(3, -1))

    def learn(self, quarters: Bytes, contrast: float) -> None:
        """Start from volumes that may show objects, by fitting those near the median."""
        length, floor = self.mixtures.sizes.frames, _noise_floor(contrast)
        pictures = quarters[length - 1 :: length]
        apart = np.zeros(pictures[:, 0].shape, np.float32)
        add_distances(pictures, apart, aligned_zeros(len(pictures), LANES))
        below = patches.row_length(self.grid)
        apart = apart[:, :-below] + apart[:, below:]
        distances = self._as_blocks(np.log2((apart[:, :-1] + apart[:, 1:]) / (PATCH_VALUES * floor) + 1))
        kept = distances < calibration.usual_level(distances) + calibration.RULES.first_reach
        weights = self._as_locations(kept).reshape(len(kept), -1, LANES).swapaxes(0, 1).copy()
        _learn(self.mixtures, quarters.reshape(len(quarters), -1), weights, floor, self._work)
        self.calibration.start(self._distances(quarters, length))
        self._noise[:] = self._scalars()[1]
        self.calibration.set_bar(self._noise)
        self._volume[:] = quarters[0]

    def novelty(self, frames: Frames, conditions: np.ndarray) -> Floats:
        """(time, block rows, block columns), of the volumes that end at the next frames."""
        history = len(self._volume) - 1
        quarters = self._quarters[: history + len(conditions)]
        quarters[:history] = self._volume[1:]
        self.look_at(frames, conditions, quarters[history:])
        distances = self._distances(quarters, 1)
        self._volume[:], self._distance[:] = quarters[-len(self._volume) :], distances[-1]
        return distances - self.calibration.bar

    def calibrate(self, elapsed: float) -> np.ndarray:
        """Take in the latest frame's distances, and say where it showed only background."""
        ordinary = self.calibration.observe(self._distance, elapsed)
        self.calibration.set_bar(self._noise)
        return ordinary

    def update(self, ordinary: np.ndarray, elapsed: float, absorb_seconds: float, contrast: float) -> None:
        """Learn from the latest frame. What is not ordinary waits in a spare component, if there is one."""
        sizes = self.mixtures.sizes
        alpha, beta = ordinary * (elapsed / RULES.seconds), np.zeros(self.shape)
        match = np.zeros(self.shape)
        if sizes.components == 1:
            alpha[self.calibration.held_for > absorb_seconds] = 0.5
        else:
            alpha[:] = elapsed / RULES.seconds
            beta[:] = 1 - (1 - RULES.established) ** (elapsed / absorb_seconds)
            limit = np.exp2(self.calibration.level + calibration.RULES.reach)
            cost = (self._scalars()[2] + sizes.patch * sizes.frames * (np.log(2 * np.pi) + limit)) / 2
            match[:] = np.where(ordinary, np.inf, cost)
        rates = self._as_locations(np.stack([alpha, beta, match]))
        _update(self.mixtures, self._volume.reshape(sizes.frames, -1), rates, _noise_floor(contrast), self._work)
        self._noise[:] = self._scalars()[1]

    def snapshot(self, shape: tuple[int, int], stride: int) -> Snapshot:
        """With chroma back in its own units, in which the basis is no longer orthonormal."""
        rows, columns = (np.arange(0, side, stride) // BLOCK for side in shape)
        arrays = snapshot(self.mixtures, rows[:, None] * patches.row_length(self.grid) + columns)
        for name in ("dtm_mean", "dtm_basis"):
            arrays[name][1][..., LUMA_VALUES:] /= COLOUR_WEIGHT
        return arrays


def _noise_floor(contrast: float) -> float:
    return (RULES.noise_floor * contrast + 0.2) ** 2
