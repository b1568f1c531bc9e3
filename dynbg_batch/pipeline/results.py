"""Turns a segment's scores into rows of the store's arrays."""

import io
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np
from PIL import Image

from dynbg_batch.models.data import Detection
from dynbg_batch.pipeline.context import Pass
from dynbg_batch.pipeline.scratch import SegmentFiles, tile_name
from dynbg_batch.pipeline.steps import Surveyed
from dynbg_batch.store.records import Video
from dynbg_batch.store.schema import VARIABLES, Quality, Variable, snapshot_variable, sum_cells
lazy from dynbg_batch.video.convert import to_rgb

Rows = tuple[str, Variable, np.ndarray]

SCENE_SECONDS = 3600
ACTIVITY_SECONDS = 4
ACTIVITY_SIDE = 320

_EPOCH = datetime.fromtimestamp(0, UTC)


def rows_of(work: Pass, video: Video, segment: Surveyed) -> Iterator[Rows]:
    files, detector = SegmentFiles(work, segment.number), work.detector
    heat = np.zeros(work.shape, np.uint32)
    relearning, found = [], []
    for batch, start in enumerate(range(0, len(segment.conditions), work.batch)):
        conditions = segment.conditions[start : start + work.batch]
        detection = detector.detect(files.whole_scores(batch, len(conditions)), conditions)
        yield from _images(work, files, batch, detection)
        if len(detection.objects):
            heat += detection.mask.view(np.uint8).sum(axis=0, dtype=np.uint8)  # a batch has under 256 frames
        relearning.append(detection.relearning)
        found.append(detection.objects)

    assert video.start
    seconds, objects = segment.decoded.seconds, np.concatenate(found)
    counts = np.bincount(objects["frame"] - segment.first, minlength=len(seconds))
    areas = np.bincount(objects["frame"] - segment.first, objects["area"], len(seconds)).astype(np.int64)
    quality = np.select([segment.decoded.damaged, np.concatenate(relearning)], [Quality.DAMAGED, Quality.RELEARNING])
    yield from _named(
        time=(video.start - _EPOCH) // timedelta(microseconds=1) + np.round(seconds * 1e6).astype(np.int64),
        seconds=seconds,
        quality=quality,
        area=areas,
        objects=counts,
        object_frame=objects["frame"],
        object_box=np.column_stack([objects[edge] for edge in ("top", "left", "bottom", "right")]),
        object_area=objects["area"],
        object_centre=np.column_stack([objects["y"], objects["x"]]),
        heat=sum_cells(heat)[None],
        heat_rows=np.array([[segment.first, segment.stop]]),
    )
    yield from _pictures(work, files, segment, areas)
    yield from _snapshots(work, files, segment)
    if segment.first == 0:
        yield from _named(watched=work.layout.watched)
        for region in work.layout.regions.values():
            yield from _named(regions=region[None])


def _named(**rows: np.ndarray) -> Iterator[Rows]:
    return ((name, VARIABLES[name], values) for name, values in rows.items())


def _images(work: Pass, files: SegmentFiles, batch: int, detection: Detection) -> Iterator[Rows]:
    yield from _named(mask=detection.mask)
    if work.camera.keep_score:
        yield from _named(score=detection.score)
    if work.context.keep_frames:
        yield from _named(**files.whole_frames(batch, 0, len(detection.mask))._asdict())


def _pictures(work: Pass, files: SegmentFiles, segment: Surveyed, activity: np.ndarray) -> Iterator[Rows]:
    """The scene once an hour, and the busiest frame of every few seconds that have an object."""
    clock, sound = segment.conditions["seconds"], np.flatnonzero(~segment.decoded.damaged)
    hours = np.append(segment.previous_clock, clock[sound]) // SCENE_SECONDS
    chosen = [(frame, True) for frame in sound[np.diff(hours) > 0]]
    for frames in np.split(np.arange(len(clock)), np.flatnonzero(np.diff(clock // ACTIVITY_SECONDS)) + 1):
        if activity[frames].any():
            chosen.append((frames[activity[frames].argmax()], False))

    encoded = []
    for frame, is_scene in sorted(chosen):
        batch, place = divmod(frame, work.batch)
        picture = Image.fromarray(to_rgb(files.whole_frames(batch, place, place + 1), 0))
        if not is_scene:
            picture.thumbnail((ACTIVITY_SIDE, ACTIVITY_SIDE), Image.Resampling.BOX, reducing_gap=1)
        picture.save(jpeg := io.BytesIO(), "JPEG", quality=75)
        encoded.append(jpeg.getvalue())
    yield from _named(
        picture_frame=np.array([segment.first + frame for frame, _ in sorted(chosen)]),
        picture_scene=np.array([is_scene for _, is_scene in sorted(chosen)]),
        picture_size=np.array([len(jpeg) for jpeg in encoded]),
        picture_bytes=np.frombuffer(b"".join(encoded), np.uint8),
    )


def _snapshots(work: Pass, files: SegmentFiles, segment: Surveyed) -> Iterator[Rows]:
    """The tiles' snapshots side by side. Ignored tiles are zero."""
    stride = work.camera.settings.snapshot_stride
    grid = [-(-side // stride) for side in work.shape]
    for row in segment.snapshots:
        whole: dict[str, np.ndarray] = {}
        for tile in work.tiles:
            top, left = tile.core.top // stride, tile.core.left // stride
            for label, part in files.arrays(f"snapshot-{tile_name(tile)}-{row}").items():
                if label not in whole:
                    whole[label] = np.zeros((*grid, *part.shape[2:]), part.dtype)
                whole[label][top : top + part.shape[0], left : left + part.shape[1]] = part
        for label, values in whole.items():
            name, *dimensions = label.split()
            yield f"snapshot_{name}", snapshot_variable(tuple(dimensions), values.dtype), values[None]
        yield from _named(snapshot_frame=np.array([row]))
