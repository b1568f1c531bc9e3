"""Each default model beside OpenCV's MOG2, on one thread: CPU time for each analysed pixel.

Ours is all that lies between decoded frames and measured objects, the first model included. MOG2's is its `apply`
alone. The two take turns on each batch of frames, so that a noisy machine slows both. They run in a process
that is set up like one of a job's workers.
"""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.harness import Footage, Row
from benchmarks.loop import BATCH, detections
from dynbg_batch.models.data import Frames
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.settings import Settings
from dynbg_batch.pipeline.forking import WORKER_ENVIRONMENT
from dynbg_batch.video.decode import Decoding
from dynbg_batch.video.scan import scan

TARGETS = {"fused": "≥ 2", "silk": "≥ 4", "dtm": "≥ 3"}
CLIPS = "labelled/canoe.mp4", "labelled/fall.mp4", "formats/street-720p.mp4"


def decoded(path: Path) -> tuple[list[Frames], np.ndarray]:
    """Batches at the source's size, and each frame's time."""
    scanned = scan(str(path))
    return list(Decoding(scanned.span(0, scanned.frames), scanned.info.shape).batches(BATCH)), scanned.seconds


def layout_for(batches: list[Frames], **settings: object) -> Layout:
    shape = batches[0].luma.shape[1:]
    return Layout(Settings(**settings), shape, shape)


def _costs(batches: list[Frames], seconds: np.ndarray, models: list[str]) -> dict[str, float]:
    cv2.setNumThreads(1)
    peer, spent = cv2.createBackgroundSubtractorMOG2(), dict.fromkeys(["MOG2", *models], 0)
    ours = {model: detections(layout_for(batches, model=model), batches, seconds) for model in models}
    for batch in batches:
        for luma, chroma in zip(*batch, strict=True):
            picture = cv2.cvtColor(np.concatenate([luma, chroma.reshape(-1, luma.shape[1])]), cv2.COLOR_YUV2BGR_I420)
            began = time.thread_time_ns()
            peer.apply(picture)
            spent["MOG2"] += time.thread_time_ns() - began
        for model, results in ours.items():
            began = time.thread_time_ns()
            next(results)
            spent[model] += time.thread_time_ns() - began
    return {name: total / sum(batch.luma.size for batch in batches) for name, total in spent.items()}


def _warm_costs(path: Path, models: list[str]) -> dict[str, float]:
    batches, seconds = decoded(path)
    _costs(batches[:2], seconds, models)  # loads the kernels
    return _costs(batches, seconds, models)


def costs(path: Path, models: list[str]) -> dict[str, float]:
    """Nanoseconds for each pixel, of MOG2 and of these models."""
    with patch.dict(os.environ, WORKER_ENVIRONMENT), ProcessPoolExecutor(1, get_context("spawn")) as worker:
        return worker.submit(_warm_costs, path, models).result()


def rows(footage: Footage) -> Iterator[Row]:
    for source in dict.fromkeys(map(footage.source, CLIPS)):
        cost = costs(source, list(TARGETS))
        peer = cost.pop("MOG2")
        for model, ours in cost.items():
            what = f"{source.stem}: MOG2 / `{model}`"
            yield Row(what, f"{ours:.1f} ns a pixel", f"{peer:.1f} ns", peer / ours, TARGETS[model])
