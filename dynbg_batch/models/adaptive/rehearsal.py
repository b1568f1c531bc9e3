"""Each part of the detector on a blank cell. On a first run, several processes can so compile one part each."""

import numpy as np

from dynbg_batch.models import objects, survey
from dynbg_batch.models.adaptive import cleanup, evidence
from dynbg_batch.models.adaptive.cells import BLOCKS, Grid, Visits, gather
from dynbg_batch.models.adaptive.colour import ColourModel
from dynbg_batch.models.adaptive.first import Scene
from dynbg_batch.models.adaptive.texture import TextureModel
from dynbg_batch.models.data import CELL, CONDITIONS, Frames
from dynbg_batch.models.layout import PARTS

_GRID, _PARTS, _COUNT = Grid(0, 0, 1, 1), PARTS["fused"], 4
_FRAMES = Frames(np.zeros((_COUNT, CELL, CELL), np.uint8), np.zeros((_COUNT, 2, CELL // 2, CELL // 2), np.uint8))
_CONDITIONS = np.zeros(_COUNT, CONDITIONS)


def texture() -> None:
    model = TextureModel(_GRID, _PARTS.texture, _COUNT)
    model.learn(model.room_for(_COUNT), contrast=1.0)
    model.novelty(_FRAMES, _CONDITIONS)
    model.update(model.calibrate(1.0), elapsed=1.0, absorb_seconds=1.0, contrast=1.0)


def colour() -> None:
    model, visits = ColourModel(_GRID, _PARTS.supports), Visits.where(np.ones((1, 1), bool))
    sample, novelty = gather(_FRAMES, _CONDITIONS, _GRID, visits), np.zeros((1, BLOCKS, BLOCKS), np.float32)
    model.learn(sample[None], Scene(1.0, 1.0))
    model.update(sample, visits.cell, novelty, np.ones(1), absorb_seconds=1.0, contrast=1.0)
    surprise = model.surprise(sample, visits.cell)
    evidence.write_evidence(sample, surprise, novelty, model, _CONDITIONS, visits, _FRAMES.luma.copy())


def whole_frames() -> None:
    survey.survey(None, np.zeros((1, 3, CELL, CELL), np.uint8), 2, np.zeros(1), np.zeros(1, bool))
    scores = cleanup.score_objects(_FRAMES.luma, _CONDITIONS, np.ones((CELL, CELL), bool))
    objects.measure(scores > 0, _CONDITIONS["index"])
