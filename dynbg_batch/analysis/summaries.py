"""What one part adds to an activity curve or a heat map. These read the per-frame summaries, and run on workers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image

from dynbg_batch.analysis.cache import Arrays, cached
from dynbg_batch.analysis.catalog import Period
from dynbg_batch.store.parts import Part
from dynbg_batch.store.schema import HEAT_CELL, Quality, sum_cells

_BLOCKS_AT_ONCE = 256


class Heat(NamedTuple):
    """Sums over frames, for each square of a grid."""

    foreground: np.ndarray  # the share of the square that was foreground
    frames: int  # that could be judged


def chosen_rows(part: Part, period: Period) -> np.ndarray:
    """Whether each row of the part's group belongs to one of its videos and to the period."""
    chosen = np.zeros(part.edition.rows, bool)
    for video in part.videos:
        rows = slice(video.first, video.first + video.frames)
        if period.meets(span := Period.of(video)):
            chosen[rows] = period.covers(span) or period.holds(part.read("time", rows))
    return chosen


def binned(part: Part, period: Period, edges: np.ndarray) -> np.ndarray:
    """Between each two edges, the seconds that were judged, had an object, and (by share) were foreground."""
    span = slice(part.videos[0].first, part.videos[-1].first + part.videos[-1].frames)
    time, quality, objects, area = (part.read(name, span) for name in ("time", "quality", "objects", "area"))
    until_next, seconds = np.diff(time) / 1e6, np.zeros(len(time))
    for video in part.videos:
        first, last = video.first - span.start, video.first - span.start + video.frames - 1
        # A frame stands for the time until the next, but not for a pause in the recording.
        seconds[first:last], seconds[last] = np.minimum(until_next[first:last], 1 / video.rate + 1), 1 / video.rate
    seconds *= (quality == Quality.OK) & period.holds(time)
    places = np.searchsorted(edges, time, "right")  # the first and the last lie outside the edges
    weights = seconds, seconds * (objects > 0), seconds * area / np.prod(part.edition.shape)
    return np.array([np.bincount(places, weight, len(edges) + 1)[1:-1] for weight in weights])


def heat(part: Part, period: Period) -> Heat:
    """From the stored sums of blocks of frames. Only a block that the period's start or end cuts has its masks read."""
    chosen, blocks = chosen_rows(part, period), part.read("heat_rows")
    inside = np.diff(np.append(0, chosen.cumsum())[blocks])[:, 0]
    whole = inside == np.diff(blocks)[:, 0]
    counts = np.zeros(grid_shape(part))
    for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
        if (some := whole[start : start + _BLOCKS_AT_ONCE]).any():
            counts += part.read("heat", slice(start, start + len(some)))[some].sum(axis=0)
    step = part.edition.arrays["mask"].chunk_rows
    for first, stop in blocks[(inside > 0) & ~whole].tolist():
        for start in range(first - first % step, stop, step):
            rows = slice(max(start, first), min(start + step, stop))
            if chosen[rows].any():
                counts += sum_cells(part.read("mask", rows)[chosen[rows]].sum(axis=0, dtype=np.uint32))
    pixels = sum_cells(np.ones(part.edition.shape, np.uint32))
    return Heat(counts / pixels, int(np.count_nonzero(chosen & (part.read("quality") == Quality.OK))))


@cached
def overview(part: Part) -> Arrays:
    """The heat of the whole part, and the starts and ends of the runs of frames that could not be judged."""
    unjudged = chosen_rows(part, Period()) & (part.read("quality") != Quality.OK)
    runs = [np.empty((0, 2), np.int64)]
    for video in part.videos:
        rows = slice(video.first, video.first + video.frames)
        if unjudged[rows].any():
            times = part.read("time", rows)
            changes = np.flatnonzero(np.diff(unjudged[rows], prepend=False, append=False))
            runs.append(np.append(times, times[-1] + round(1e6 / video.rate))[changes].reshape(-1, 2))
    foreground, frames = heat(part, Period())
    return {"foreground": foreground.astype(np.float32), "frames": np.array(frames), "unjudged": np.concatenate(runs)}


def grid_shape(part: Part) -> tuple[int, int]:
    height, width = part.edition.shape
    return -(-height // HEAT_CELL), -(-width // HEAT_CELL)


def add_heat(heats: Iterable[Heat], shape: tuple[int, int]) -> Heat:
    """Grids of another shape, from before the camera's resolution or the scale changed, are resampled."""
    total, frames = np.zeros(shape), 0
    for each in heats:
        image = Image.fromarray(each.foreground.astype(np.float32))
        total += np.asarray(image.resize(shape[::-1], Image.Resampling.BOX))
        frames += each.frames
    return Heat(total, frames)
