"""What only the published models need: a separate clip to train on, and a limit on the footage's length."""

import numpy as np

from dynbg_batch.job import Camera, JobError
from dynbg_batch.models.data import Frames, Tile
from dynbg_batch.models.paper.settings import PaperSILK
from dynbg_batch.pipeline.context import Pass
from dynbg_batch.pipeline.plan import Change, cause
from dynbg_batch.video.files import VideoError
lazy from dynbg_batch.video.decode import Decoding
lazy from dynbg_batch.video.probe import probe
lazy from dynbg_batch.video.scan import scan


def training_clip(camera: Camera) -> str | None:
    return camera.settings.paper.training_clip if camera.settings.paper else None


def check(changes: list[Change]) -> None:
    """Refuse, before any work, a training clip that does not fit the videos, and too much footage for ILK."""
    shapes = {}
    for clip in {training_clip(change.camera) for change in changes}:
        try:
            shapes[clip] = clip and probe(clip).shape
        except (OSError, VideoError) as error:
            raise JobError(f"the training clip {clip} cannot be read: {cause(error)}") from None
    for change in changes:
        clip, paper, frames = training_clip(change.camera), change.camera.settings.paper, 0
        for video in change.videos:
            if (shape := shapes[clip]) and video.width and shape != (video.height, video.width):
                sizes = f"{shape[1]} x {shape[0]}, but {video.path} is {video.width} x {video.height}"
                raise JobError(f"the training clip {clip} is {sizes}")
            frames += round(video.duration * video.rate)
            if isinstance(paper, PaperSILK) and (problem := paper.too_long(frames)):
                raise JobError(f"{video.path}: {problem}")


def training_frames(work: Pass, tile: Tile) -> Frames | None:
    """The tile's part of the training clip's first sound frames. Decoding them for each tile costs little beside it."""
    paper = work.camera.settings.paper
    if not (paper and paper.training_clip):
        return None
    sound: list[Frames] = []
    for span in scan(paper.training_clip).spans(paper.training_frames):
        decoding = Decoding(span, work.shape)
        parts = [Frames(*map(np.copy, frame.crop(tile.padded))) for frame in decoding.batches(1)]
        sound += (part for part, damaged in zip(parts, decoding.damaged, strict=True) if not damaged)
        if len(sound) >= paper.training_frames:
            break
    if not sound:
        raise JobError(f"the training clip {paper.training_clip} has no frame that is not damaged")
    return Frames(*map(np.concatenate, zip(*sound, strict=True)))
