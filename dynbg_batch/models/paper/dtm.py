"""The dynamic texture mixture as published: grey volumes, one global threshold, an update at every frame."""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.data import THRESHOLD, Bytes, Floats, Frames, ReadFrames, Snapshot, State, Tile
from dynbg_batch.models.dtm import mixture
from dynbg_batch.models.dtm.algebra import log
from dynbg_batch.models.dtm.kalman import COST
from dynbg_batch.models.dtm.snapshot import snapshot
from dynbg_batch.models.dtm.state import Mixtures, aligned_zeros, allocate
from dynbg_batch.models.jit import helper, kernel
from dynbg_batch.models.lanes import LANES, any_lane, clip, load, maximum, splat, store, where
from dynbg_batch.models.paper.reading import read_exactly
from dynbg_batch.models.paper.settings import PaperDTM

BATCH = 128

STEPS_PER_OCTAVE = 32
"""A score rises by this much where -log p doubles."""


class _Rates(NamedTuple):
    alpha: float
    beta: float
    most_cost: float  # of a background volume
    most_matching_cost: float
    sigma: float
    floor: float


@helper
def _gather(luma: Bytes, pixels: np.ndarray, patches: Floats) -> None:
    for t in range(len(luma)):
        for i in range(len(pixels)):
            for lane in range(LANES):
                patches[t, i, lane] = luma[t, pixels[i, lane]]


@kernel
def _train(mixtures: Mixtures, luma: Bytes, pixels: np.ndarray, weights: Floats, floor: float, patches: Floats) -> None:
    for group in range(len(pixels)):
        _gather(luma, pixels[group], patches)
        mixture.learn(mixtures, group, patches, weights, 1, splat(floor))


@kernel
def _advance(
    mixtures: Mixtures,
    luma: Bytes,
    pixels: np.ndarray,
    learning: np.ndarray,
    rates: _Rates,
    patches: Floats,
    costs: Floats,
    out: Bytes,
) -> None:
    frames, count = mixtures.sizes.frames, len(out)
    alpha, beta, sigma, floor = splat(rates.alpha), splat(rates.beta), splat(rates.sigma), splat(rates.floor)
    for group in range(len(pixels)):
        _gather(luma, pixels[group], patches)
        start = 0
        for last in range(count):
            if not learning[last] and last < count - 1:
                continue  # volumes that meet the same model are scored together
            run, active = patches[start : last + frames], mixture.active(mixtures, group)
            for k in range(mixtures.sizes.components):
                if any_lane(active == k):
                    mixture.score_component(mixtures, group, k, run, costs)
                    for t in range(start, last + 1):  # (47)
                        ratio = maximum(load(costs, COST, t - start) / rates.most_cost, 1e-6)
                        score = clip(THRESHOLD + STEPS_PER_OCTAVE / np.log(2) * log(ratio), 0, 255)
                        store(where(active == k, score, load(out, t, group * LANES)), out, t, group * LANES)
            if learning[last]:
                volume = patches[last : last + frames]
                mixture.update(mixtures, group, volume, alpha, beta, splat(rates.most_matching_cost), sigma, floor)
            start = last + 1


def _place(tile: Tile, stride: int, patch: int) -> tuple[np.ndarray, np.ndarray]:
    """Each core pixel's location, and where each location's patch lies in a flattened frame (groups, m, 16)."""
    squares, lines = [], []
    for axis in (0, 1):
        square = np.arange(tile.core[axis], tile.core[axis + 2]) // stride
        centres = np.arange(square[0], square[-1] + 1) * stride + stride // 2 - tile.padded[axis]
        squares.append(square - square[0])
        lines.append(np.clip(centres[:, None] + np.arange(patch) - patch // 2, 0, tile.padded.shape[axis] - 1))
    rows, columns = lines
    pixels = (rows[:, None, :, None] * tile.padded.shape[1] + columns[None, :, None, :]).reshape(-1, patch**2)
    pixels = np.pad(pixels, [(0, -len(pixels) % LANES), (0, 0)], "edge").reshape(-1, LANES, patch**2)
    return squares[0][:, None] * len(columns) + squares[1], np.ascontiguousarray(pixels.mT, np.uint32)


class PublishedDTM:
    """A tile's model. Each square of `stride` pixels, anchored to the frame, takes the score of its central volume."""

    def __init__(
        self, settings: PaperDTM, snapshot_stride: int, tile: Tile, state: State | None, training: Frames | None
    ) -> None:
        self.settings, self.snapshot_stride, self.training = settings, snapshot_stride, training
        self.locations, self.pixels = _place(tile, settings.stride, settings.patch)
        self.mixtures = allocate(
            settings.sizes, len(self.pixels), max(settings.training_frames, BATCH + settings.frames)
        )
        self.recent = np.zeros((0, 0), np.uint8)  # the last frame scored, and before it the rest of half a volume
        if state is not None:
            self.mixtures.records[:], self.recent = state["records"], state["recent"]

    def _start(self, conditions: np.ndarray, read: ReadFrames) -> None:
        frames, half = self.settings.frames, self.settings.frames // 2
        if self.training is None:
            first = conditions[: self.settings.training_frames]
            luma = read_exactly(read, first).luma[~first["damaged"] | first["damaged"].all()]
        else:
            luma = self.training.luma[: self.settings.training_frames]
        luma = np.pad(luma.reshape(len(luma), -1), [(0, max(frames - len(luma), 0)), (0, 0)], "reflect")
        weights = np.ones((len(luma) - frames + 1, LANES), np.float32)
        patches = aligned_zeros(len(luma), *self.pixels.shape[1:])
        _train(self.mixtures, luma, self.pixels, weights, float(self.settings.noise_floor), patches)
        opening = self._read(conditions[: half + 1], read, luma[0])
        self.recent = np.pad(opening, [(half, 0), (0, 0)], "reflect")[: max(half, 1)]

    @staticmethod
    def _read(conditions: np.ndarray, read: ReadFrames, previous: Bytes) -> Bytes:
        """A damaged frame repeats the one before it, or it would raise detections in its neighbours' volumes."""
        luma = read_exactly(read, conditions).luma.reshape(len(conditions), -1)
        for t in np.flatnonzero(conditions["damaged"]):
            luma[t] = luma[t - 1] if t else previous
        return luma

    def _advance(self, conditions: np.ndarray, read: ReadFrames, count: int) -> Bytes:
        settings, half = self.settings, self.settings.frames // 2
        ahead = self._read(conditions[: count + half], read, self.recent[-1])
        luma = np.pad(np.concatenate([self.recent, ahead]), [(0, count + half - len(ahead)), (0, 0)], "reflect")
        self.recent = luma[count : count + len(self.recent)].copy()
        luma = luma[len(self.recent) - half :]

        learning = ~conditions["damaged"][:count] & settings.adaptive
        least = settings.least_log_likelihood
        matching = settings.update_threshold or least
        values = settings.alpha, settings.beta, -least, -matching, settings.sigma, settings.noise_floor
        patches, costs = aligned_zeros(len(luma), *self.pixels.shape[1:]), aligned_zeros(4, count, LANES)
        scores = np.zeros((count, len(self.pixels) * LANES), np.uint8)
        _advance(self.mixtures, luma, self.pixels, learning, _Rates(*map(float, values)), patches, costs, scores)
        return scores.take(self.locations, axis=1)

    def advance(self, conditions: np.ndarray, read: ReadFrames, count: int) -> Bytes:
        if not len(self.recent):
            self._start(conditions, read)
        steps = range(0, count, BATCH)
        return np.concatenate([self._advance(conditions[t:], read, min(BATCH, count - t)) for t in steps])

    def state(self) -> State:
        return {"records": self.mixtures.records, "recent": self.recent}

    def snapshot(self) -> Snapshot:
        return snapshot(self.mixtures, self.locations[:: self.snapshot_stride, :: self.snapshot_stride])
