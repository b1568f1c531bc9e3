"""One tile's models, advanced through time."""

from typing import Any, NamedTuple

import numpy as np

from dynbg_batch.models.adaptive import evidence
from dynbg_batch.models.adaptive.cells import Grid, Visits, gather, mark_unseen
from dynbg_batch.models.adaptive.colour import ColourModel
from dynbg_batch.models.adaptive.first import Scene
from dynbg_batch.models.adaptive.texture import TextureModel
from dynbg_batch.models.data import CELL, Bytes, Floats, Frames, ReadFrames, Snapshot, State, Tile
from dynbg_batch.models.layout import Layout

UPDATE_SECONDS = 0.4
"""The models may learn from one frame in each such interval, and stand still in between."""


class Rules(NamedTuple):
    """The seconds between the frames that each part learns from. Learning costs far more than scoring."""

    texture: float = 1.2
    colour: float = 0.8
    calm_colour: float = 2.4  # in a cell that shows nothing novel


RULES = Rules()

_LONGEST_STEP_SECONDS = 1.0  # a gap in the footage counts as no more than this
_FIRST_SECONDS, _FIRST_SAMPLES = 12.0, 30  # what a first model is learned from
_LONGEST_RUN = 30


def _is_usable(conditions: np.ndarray) -> np.ndarray:
    return ~(conditions["damaged"] | conditions["relearning"])


class AdaptiveModel:
    def __init__(self, layout: Layout, tile: Tile, state: State | None) -> None:
        self.layout, self.tile = layout, tile
        rows, columns = (-(-side // CELL) for side in tile.core.shape)
        self.grid = Grid(tile.core.top - tile.padded.top, tile.core.left - tile.padded.left, rows, columns)
        self.texture = TextureModel(self.grid, layout.parts.texture, max(_LONGEST_RUN, _FIRST_SAMPLES))
        self.colour = ColourModel(self.grid, layout.parts.supports)
        self._updated_at, self._texture_waited, self._cells_waited = np.zeros(1), np.zeros(1), np.zeros(self.grid.cells)
        watched = np.zeros((rows * CELL, columns * CELL), bool)
        watched[: tile.core.shape[0], : tile.core.shape[1]] = layout.watched[tile.core.slices]
        self._watched = watched.reshape(rows, CELL, columns, CELL).any(axis=(1, 3)).ravel()
        self._every_cell = Visits.where(np.ones((1, self.grid.cells), bool))
        if state:
            for name, array in self.state().items():
                array[:] = state[name]

    def state(self) -> State:
        clocks = {"updated_at": self._updated_at, "texture_waited": self._texture_waited, "waited": self._cells_waited}
        return clocks | self.texture.state() | self.colour.state()

    def snapshot(self) -> Snapshot:
        where, parts = (self.tile.core.shape, self.layout.settings.snapshot_stride), self.layout.parts
        texture = self.texture.snapshot(*where) if parts.texture.states else {}
        return texture | (self.colour.snapshot(*where) if parts.supports > 1 else {})

    def advance(self, conditions: np.ndarray, read: ReadFrames, count: int) -> Bytes:
        """The evidence of the next `count` frames. `conditions` goes on into the look-ahead."""
        out = np.zeros((count, self.grid.rows * CELL, self.grid.columns * CELL), np.uint8)
        conditions = conditions.copy()
        usable, seconds = _is_usable(conditions[:count]), conditions["seconds"]
        goes_on = usable & ~conditions["restart"][:count]
        intervals = (seconds[:count] + 1e-3) // UPDATE_SECONDS
        start = 0
        while start < count:
            if not usable[start]:
                start += 1
                continue
            if conditions["restart"][start]:
                scene = self._learn(conditions[start : start + self.layout.lookahead], read)
                conditions["unrest"][start] = scene.unrest  # the survey had nothing to compare this frame with
            frames, interval = read(int(conditions["index"][start])), (self._updated_at[0] + 1e-3) // UPDATE_SECONDS
            stop, limit = start + 1, min(count, start + len(frames.luma), start + _LONGEST_RUN)
            while stop < limit and goes_on[stop] and intervals[stop - 1] == interval:
                stop += 1
            self._run(frames, conditions[start:stop], intervals[stop - 1] != interval, out[start:stop])
            start = stop
        height, width = self.tile.core.shape
        return out[:, :height, :width]

    def _run(self, frames: Frames, conditions: np.ndarray, update: bool, out: Bytes) -> None:
        """Score frames under one state of the models, and then perhaps learn from the last."""
        novelty = self.grid.by_cell(self.texture.novelty(frames, conditions))
        novel: Any = (novelty > evidence.RULES.look).reshape(len(novelty), self.grid.cells, -1).any(axis=2)
        visits = Visits.where(novel & self._watched)
        if len(visits.cell):
            samples = gather(frames, conditions, self.grid, visits)
            surprise, seen = self.colour.surprise(samples, visits.cell), novelty[visits.frame, visits.cell]
            evidence.write_evidence(samples, surprise, seen, self.colour, conditions, visits, out)
        if update:
            self._update(frames.between(len(out) - 1, len(out)), conditions[-1:], novelty[-1].copy(), novel[-1])

    def _update(self, frame: Frames, conditions: np.ndarray, novelty: Floats, novel: np.ndarray) -> None:
        now = conditions[0]
        elapsed = min(float(now["seconds"] - self._updated_at[0]), _LONGEST_STEP_SECONDS)
        scene = float(self.layout.settings.absorb_seconds), float(now["contrast"])
        self._updated_at[0] = now["seconds"]
        self._texture_waited += elapsed
        self._cells_waited += elapsed

        ordinary = self.texture.calibrate(elapsed)
        if self._texture_waited[0] > RULES.texture - UPDATE_SECONDS / 2:
            self.texture.update(ordinary, float(self._texture_waited[0]), *scene)
            self._texture_waited[0] = 0

        due = self._cells_waited > np.where(novel, RULES.colour, RULES.calm_colour) - UPDATE_SECONDS / 2
        visits = Visits.where((due & self._watched)[None])
        sample = gather(frame, conditions, self.grid, visits)
        if now["shift"].any():
            mark_unseen(sample, visits.cell, self.grid, self.tile.padded.shape, now["shift"])
        self.colour.update(sample, visits.cell, novelty, self._cells_waited[visits.cell], *scene)
        self._cells_waited[due] = 0

    def _learn(self, ahead: np.ndarray, read: ReadFrames) -> Scene:
        """Learn both models afresh from samples of the frames to come, up to the next change of scene."""
        ahead = ahead[_is_usable(ahead) & (np.cumsum(ahead["restart"]) == 1)]
        ahead = ahead[: max(np.searchsorted(ahead["seconds"], ahead["seconds"][0] + _FIRST_SECONDS), _FIRST_SAMPLES)]
        length = self.layout.parts.texture.frames
        starts = np.unique(np.linspace(0, max(len(ahead) - length, 0), _FIRST_SAMPLES).astype(int))
        quarters = self.texture.room_for(len(starts) * length)
        samples = np.empty((len(starts), 3, self.grid.cells * CELL**2), np.uint8)
        for v, t in np.ndindex(len(starts), length):
            now = ahead[min(starts[v] + t, len(ahead) - 1) :][:1]
            frame = read(int(now["index"][0]))
            self.texture.look_at(frame, now, quarters[v * length + t :][:1])
            if t == 0:
                samples[v] = gather(frame, now, self.grid, self._every_cell)
        scene = Scene(*(float(np.median(ahead[name])) for name in Scene._fields))
        self.texture.learn(quarters, scene.contrast)
        self.colour.learn(samples, scene)
        self._updated_at[0], self._texture_waited[:], self._cells_waited[:] = ahead["seconds"][0], 0, 0
        return scene
