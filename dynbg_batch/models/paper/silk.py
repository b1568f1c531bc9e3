"""ILK and SILK as published: each pixel on its own, one bandwidth, one threshold, an update at every frame."""

from itertools import product

import numpy as np

from dynbg_batch.models import silk
from dynbg_batch.models.data import THRESHOLD, Bytes, Frames, ReadFrames, Snapshot, State, Tile
from dynbg_batch.models.lanes import LANES
from dynbg_batch.models.paper.learners import with_room
from dynbg_batch.models.paper.reading import read_exactly
from dynbg_batch.models.paper.settings import PaperSILK


def _skipping(count: int) -> slice:
    """All but the first `count` elements, or, if it is negative, all but the last."""
    return slice(count, None) if count >= 0 else slice(count)


class PublishedSILK:
    """A tile's model. It also keeps the halo's pixels, whose models false suppression consults."""

    def __init__(
        self, settings: PaperSILK, snapshot_stride: int, tile: Tile, state: State | None, training: Frames | None
    ) -> None:
        self.settings, self.snapshot_stride, self.training = settings, snapshot_stride, training
        self.shape, self.started = tile.padded.shape, state is not None
        top, left = tile.core.top - tile.padded.top, tile.core.left - tile.padded.left
        self.core = np.s_[top : top + tile.core.shape[0], left : left + tile.core.shape[1]]
        locations = -(-self.shape[0] * self.shape[1] // LANES) * LANES
        self.pace = np.ones(locations, np.float32)
        self.model = silk.Expansion.empty(settings.buffer, np.full((3, locations), settings.bandwidth, np.float32))
        if state is not None:
            self.model = self.model._replace(supports=state["supports"].copy(), weights=state["weights"].copy())

    def _colours(self, frames: Frames, t: int) -> Bytes:
        chroma = frames.chroma[t].repeat(2, axis=2).repeat(2, axis=1)[:, : self.shape[0], : self.shape[1]]
        return np.concatenate([frames.luma[t : t + 1], chroma])

    def _sample(self, colours: Bytes) -> Bytes:
        sample = np.zeros((3, len(self.pace)), np.uint8)
        sample[:, : colours[0].size] = colours.reshape(3, -1)
        return sample

    def _picture(self, by_location: np.ndarray) -> np.ndarray:
        return by_location[: self.shape[0] * self.shape[1]].reshape(self.shape)

    def _learn(self, sample: Bytes, values: np.ndarray) -> None:
        if self.settings.variant == "ILK":
            self.model = with_room(self.model)
        silk.update(self.model, sample, values, self.pace, float(self.settings.damping), float(self.settings.cutoff))

    def _start(self, conditions: np.ndarray, read: ReadFrames) -> None:
        first = conditions[: self.settings.training_frames]
        if self.training is not None:
            frames, order = self.training, np.arange(len(self.training.luma))[: self.settings.training_frames]
        elif len(first):  # backwards, so that the model ends where the footage begins
            frames, order = read_exactly(read, first), np.flatnonzero(~first["damaged"])[::-1]
        else:
            return
        for t in order:
            sample = self._sample(self._colours(frames, t))
            self._learn(sample, silk.evaluate(self.model, sample))

    def _best_neighbour(self, colours: Bytes, own: np.ndarray) -> np.ndarray:
        """The greatest value that a nearby pixel's model gives each pixel's colour."""
        reach, best, moved = self.settings.reach, own.copy(), colours.copy()
        for down, right in product(range(-reach, reach + 1), repeat=2):
            if down or right:
                pixels, models = (..., _skipping(down), _skipping(right)), (..., _skipping(-down), _skipping(-right))
                moved[models] = colours[pixels]
                values = self._picture(silk.evaluate(self.model, self._sample(moved)))
                np.maximum(best[pixels], values[models], out=best[pixels])
        return best

    def advance(self, conditions: np.ndarray, read: ReadFrames, count: int) -> Bytes:
        if problem := self.settings.too_long(int(conditions["index"][-1]) + 1):
            raise ValueError(problem)
        if not self.started:
            self._start(conditions, read)
            self.started = True
        least_background = (1 - self.settings.threshold) / (1 - self.settings.damping)  # f(x) at which L = ε
        scores: list[Bytes] = []
        while len(scores) < count:
            frames = read(int(conditions["index"][len(scores)])).between(0, count - len(scores))
            for t in range(len(frames.luma)):
                colours = self._colours(frames, t)
                sample = self._sample(colours)
                values = silk.evaluate(self.model, sample)
                best = self._best_neighbour(colours, self._picture(values))[self.core]
                if not conditions["damaged"][len(scores)]:
                    self._learn(sample, values)
                octaves = np.log2(least_background / np.maximum(best, 1e-20))
                scores.append(np.clip(THRESHOLD + silk.STEPS_PER_BIT * octaves, 0, 255).astype(np.uint8))
        return np.stack(scores)

    def state(self) -> State:
        return {"supports": self.model.supports, "weights": self.model.weights}

    def snapshot(self) -> Snapshot:
        grid = self._picture(np.arange(len(self.pace)))[self.core][:: self.snapshot_stride, :: self.snapshot_stride]
        return silk.snapshot(self.model, grid, self.settings.buffer)
