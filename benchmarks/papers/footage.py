"""Labelled clips in memory, and the published models' scores on them."""

import argparse
import os
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynbg_batch.analysis.evaluation import UNKNOWN
from dynbg_batch.models.data import Bytes, Frames, Tile
from dynbg_batch.models.detector import Detector
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.settings import Settings
from dynbg_batch.video.decode import Decoding
from dynbg_batch.video.probe import analysed_shape
from dynbg_batch.video.scan import scan
from dynbg_batch.video.write import write_video

ROOT = Path(__file__).parents[2]


class Clip(NamedTuple):
    training: Frames  # background only, or what precedes the test
    frames: Frames
    labels: Bytes  # CDnet's values, for each of `frames`


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    clips = ROOT.parent / "shared" / "data" / "labelled"
    parser.add_argument("--clips", type=Path, default=clips, help="holds NAME.mp4 and NAME.labels.npz; may be absent")
    parser.add_argument("--figures", type=Path, default=ROOT / "docs" / "images", help="where figures are written")
    return parser


def decode(path: Path, stop: int | None = None, scale: int = 1) -> Frames:
    scanned = scan(str(path))
    _, shape = analysed_shape(scanned.info.shape, scale)
    singly = (frame for span in scanned.spans(scanned.frames) for frame in Decoding(span, shape=shape).batches(1))
    return Frames(*map(np.concatenate, zip(*islice(singly, stop), strict=True)))


def encoded(pictures: Iterable[Bytes]) -> Frames:
    """Generated pictures, as they come back from an H.264 file."""
    options = {"crf": "20", "x264-params": "threads=1:no-asm=1"}  # otherwise the file differs from run to run
    with tempfile.TemporaryDirectory() as folder:
        return decode(write_video(Path(folder) / "clip.mp4", pictures, options=options))


def real_labels(path: Path, start: int, stop: int) -> Bytes:
    with np.load(path.with_suffix(".labels.npz")) as stored:
        frames, pictures = stored["frames"], stored["labels"]
    labels = np.full((stop - start, *pictures.shape[1:]), UNKNOWN, np.uint8)
    within = (start <= frames) & (frames < stop)
    labels[frames[within] - start] = pictures[within]
    return labels


def published_scores(model: str, clip: Clip, **options: Any) -> Bytes:
    """What `dynbg run --model MODEL --preset paper` stores as `score`, given the clip's training frames."""
    length, shape = len(clip.frames.luma), clip.frames.luma.shape[1:]
    options |= {"training_clip": "in memory", "training_frames": len(clip.training.luma)}
    layout = Layout(Settings(model=model, preset="paper", **{model: options}), shape, shape)
    detector, scores = Detector(layout), np.zeros_like(clip.frames.luma)
    _, conditions = detector.survey(None, None, np.arange(length) / 25, np.zeros(length, bool))

    def advance(tile: Tile) -> None:
        frames, training = clip.frames.crop(tile.padded), clip.training.crop(tile.padded)
        found = detector.tile_model(tile, None, training).advance(
            conditions, partial(frames.between, stop=length), length
        )
        scores[:, *tile.core.slices] = found

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(advance, layout.tiles(64)))
    return scores


def print_table(heading: list[str], rows: Iterable[list[str]]) -> None:
    """As Markdown, for the docs."""
    for cells in [heading, ["---"] * len(heading), *rows]:
        print("|", " | ".join(cells), "|")
    print(flush=True)
