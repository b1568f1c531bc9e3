"""What the detector's steps become under `--preset paper`."""

import numpy as np

from dynbg_batch.models.data import CONDITIONS, Frames, State, Tile
from dynbg_batch.models.paper.dtm import PublishedDTM
from dynbg_batch.models.paper.settings import PaperDTM, PaperSILK
from dynbg_batch.models.paper.silk import PublishedSILK


def survey(state: State | None, seconds: np.ndarray, damaged: np.ndarray) -> tuple[State, np.ndarray]:
    """Only counts the frames: the published models meet shake and changes of light on their own."""
    first = int(state["frames"][0]) if state else 0
    conditions = np.zeros(len(seconds), CONDITIONS)
    conditions["index"], conditions["gain"] = first + np.arange(len(seconds)), 1
    conditions["seconds"], conditions["damaged"] = seconds, damaged
    return {"frames": np.array([first + len(seconds)])}, conditions


def tile_model(
    settings: PaperDTM | PaperSILK, snapshot_stride: int, tile: Tile, state: State | None, training: Frames | None
) -> PublishedDTM | PublishedSILK:
    if settings.training_clip and state is None and training is None:
        raise ValueError("a model with a training clip needs that clip's frames to start from")
    if isinstance(settings, PaperDTM):
        return PublishedDTM(settings, snapshot_stride, tile, state, training)
    return PublishedSILK(settings, snapshot_stride, tile, state, training)
