"""The four steps from frames to masks: thumbnails, survey, tile models, clean-up."""

from typing import Any

import numpy as np
from scipy import ndimage

from dynbg_batch.models import silk, survey, thumbnails
from dynbg_batch.models.align import align
from dynbg_batch.models.data import CELL, OBJECT, THRESHOLD, Bytes, Detection, Frames, ReadFrames, Snapshot, State, Tile
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.paper import steps as published


class TileModel:
    def __init__(self, layout: Layout, tile: Tile, state: State | None) -> None:
        self.layout, self.tile = layout, tile
        self.shape = tuple(-(-side // CELL) * CELL for side in tile.core.shape)
        self.model = silk.Expansion(**{name: array.copy() for name, array in state.items()}) if state else None

    def _frame(self, now: np.ndarray, read: ReadFrames) -> Bytes:
        out = np.empty((1, 3, *self.shape), np.uint8)
        align(read(int(now["index"][0])), self.tile.padded, now, self.tile.core[:2], out)
        return out.reshape(1, 3, -1)

    def _learn(self, model: silk.Expansion, sample: Bytes, hold: bool) -> None:
        values = silk.evaluate(model, sample)
        silk.update(model, sample, values, ((values > 2**-6) | (not hold)).astype(np.float32), 0.01, 0.1)

    def advance(self, conditions: np.ndarray, read: ReadFrames, count: int) -> Bytes:
        height, width = self.tile.core.shape
        scores = np.zeros((count, height, width), np.uint8)
        for t in range(count):
            if self.model is None or conditions[t]["restart"]:
                ahead = conditions[t : t + self.layout.lookahead]
                samples = np.concatenate([self._frame(ahead[i:][:1], read) for i in range(0, len(ahead), 10)])
                middle = np.median(samples, axis=0)
                spread = np.median(abs(samples - middle), axis=0)
                self.model = silk.Expansion.empty(20, (spread + 3).astype(np.float32))
                for sample in samples:
                    self._learn(
                        self.model, np.where(abs(sample - middle) < 4 * spread + 8, sample, middle).astype("u1"), False
                    )
            frame = self._frame(conditions[t : t + 1], read)
            scores[t] = silk.surprise(self.model, frame, 12).reshape(self.shape)[:height, :width]
            if conditions[t]["index"] % 10 == 9 and not conditions[t]["damaged"]:
                self._learn(self.model, frame[0], True)
        return scores

    def state(self) -> State:
        assert self.model is not None
        return self.model._asdict()

    def snapshot(self) -> Snapshot:
        assert self.model is not None
        stride, (height, width) = self.layout.settings.snapshot_stride, self.tile.core.shape
        weights = np.moveaxis(self.model.weights, -1, 1).reshape(*self.shape, -1)
        return {"silk_weight": (("row", "column", "support"), weights[:height:stride, :width:stride])}


class Detector:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def thumbnails(self, frames: Frames) -> Bytes:
        return thumbnails.thumbnails(frames)

    def survey(
        self, state: State | None, small: Bytes, seconds: np.ndarray, damaged: np.ndarray
    ) -> tuple[State, np.ndarray]:
        if self.layout.settings.paper:
            return published.survey(state, seconds, damaged)
        return survey.survey(state, small, thumbnails.reduction(self.layout.shape), seconds, damaged)

    def tile_model(self, tile: Tile, state: State | None, training: Frames | None = None) -> Any:
        """`training` is the tile's part of a published model's training clip."""
        if paper := self.layout.settings.paper:
            return published.tile_model(paper, self.layout.settings.snapshot_stride, tile, state, training)
        return TileModel(self.layout, tile, state)

    def threshold(self, score: Bytes, sensitivity: float) -> np.ndarray:
        return score >= THRESHOLD * (1.5 - sensitivity)

    def detect(self, scores: Bytes, conditions: np.ndarray) -> Detection:
        smoothed = scores if self.layout.settings.paper else ndimage.uniform_filter(scores, (1, 5, 5))
        score = smoothed * self.layout.watched
        score[conditions["damaged"] | conditions["relearning"]] = 0
        mask = self.threshold(score, self.layout.settings.sensitivity)
        objects = []
        for index, picture in zip(conditions["index"], mask, strict=True):
            labels, _ = ndimage.label(picture, np.ones((3, 3)))
            for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
                y, x = np.nonzero(labels[rows, columns] == label)
                box = rows.start, columns.start, rows.stop, columns.stop
                objects.append((index, *box, len(y), box[0] + y.mean(), box[1] + x.mean()))
        return Detection(mask, score, np.array(objects, OBJECT), conditions["relearning"].copy())
