"""The four steps from frames to masks: thumbnails, survey, tile models, clean-up."""

from typing import Protocol

import numpy as np

from dynbg_batch.models import objects, survey, thumbnails
from dynbg_batch.models.adaptive.cleanup import score_objects
from dynbg_batch.models.adaptive.tile import AdaptiveModel
from dynbg_batch.models.data import Bytes, Detection, Frames, ReadFrames, Snapshot, State, Tile, mask_of
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.paper import steps as published


class TileModel(Protocol):
    def advance(self, conditions: np.ndarray, read: ReadFrames, count: int) -> Bytes:
        """What the next `count` frames show in the tile's core, for `Detector.detect`.

        `conditions` are those of these frames and of the layout's look-ahead, or of as much as there is.
        Any division of the frames into calls gives the same results.
        """

    def state(self) -> State: ...

    def snapshot(self) -> Snapshot: ...


class Detector:
    def __init__(self, layout: Layout) -> None:
        self.layout, self.settings = layout, layout.settings

    def thumbnails(self, frames: Frames) -> Bytes:
        return thumbnails.thumbnails(frames)

    def survey(
        self, state: State | None, small: Bytes, seconds: np.ndarray, damaged: np.ndarray
    ) -> tuple[State, np.ndarray]:
        """The conditions of the next frames, from their thumbnails. The state is None at the start of a stretch."""
        if self.settings.paper:
            return published.survey(state, seconds, damaged)
        return survey.survey(state, small, thumbnails.reduction(self.layout.shape), seconds, damaged)

    def tile_model(self, tile: Tile, state: State | None, training: Frames | None = None) -> TileModel:
        """`training` is the tile's part of a published model's training clip."""
        if paper := self.settings.paper:
            return published.tile_model(paper, self.settings.snapshot_stride, tile, state, training)
        return AdaptiveModel(self.layout, tile, state)

    def detect(self, scores: Bytes, conditions: np.ndarray) -> Detection:
        """From what the tiles gave for any frames, pasted together."""
        score = scores.copy() if self.settings.paper else score_objects(scores, conditions, self.layout.watched)
        score[conditions["damaged"]] = 0
        if self.settings.regions:
            score *= self.layout.watched
        mask = mask_of(score, self.settings.sensitivity)
        return Detection(mask, score, objects.measure(mask, conditions["index"]), conditions["relearning"].copy())
