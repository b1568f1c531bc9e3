"""Writes event clips, overlay videos and mask images."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from dynbg_batch.analysis import pictures
from dynbg_batch.analysis.catalog import Catalog, Period, clip_name, microseconds
from dynbg_batch.analysis.outputs import drafting
from dynbg_batch.analysis.status import SHORTEST_BREAK
from dynbg_batch.store.parts import Part
from dynbg_batch.store.records import Video
from dynbg_batch.store.schema import Quality
from dynbg_batch.video.decode import read_pictures
from dynbg_batch.video.write import write_video

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov")

_LONGEST_PAUSE = 1.0  # seconds that a video holds a picture for, across a gap in the recordings


class Excerpt(NamedTuple):
    """Consecutive frames of one video."""

    part: Part
    video: Video
    frames: range
    times: np.ndarray  # microseconds since 1970

    def read(self, name: str) -> np.ndarray:
        return self.part.read(name, slice(self.video.first + self.frames.start, self.video.first + self.frames.stop))


def excerpts(parts: Iterable[Part], period: Period, joined: bool = True) -> list[Excerpt]:
    """The frames of a period, in time order. When they are `joined`, what a file repeats of the last is left out."""
    reaching = [(part, video) for part in parts for video in part.videos if period.meets(Period.of(video))]
    found: list[Excerpt] = []
    for part, video in sorted(reaching, key=lambda pair: Period.of(pair[1])):
        times = part.read("time", slice(video.first, video.first + video.frames))
        # A start is known only to the second, so files that seem to overlap a little may not.
        repeats = joined and found and found[-1].times[-1] - times[0] > SHORTEST_BREAK * 1e6
        if frames := range(
            *np.searchsorted(times, [found[-1].times[-1] + 1 if repeats else period.since, period.until])
        ):
            found.append(Excerpt(part, video, frames, times[frames.start : frames.stop]))
    return found


def with_sources(footage: list[Excerpt]) -> tuple[list[Excerpt], dict[str, pictures.SourceGone]]:
    """The excerpts whose recordings are still there, and by id what became of the others."""
    gone = {}
    for excerpt in footage:
        try:
            pictures.check_source(excerpt.video)
        except pictures.SourceGone as error:
            gone[excerpt.video.id] = error
    return [excerpt for excerpt in footage if excerpt.video.id not in gone], gone


def event_footage(catalog: Catalog, event: Mapping[Any, Any], pad: float) -> list[Excerpt]:
    """For a row of the events. Padding that is gone is done without; the event itself must be there."""
    first, last, margin = microseconds(event["start"], "UTC"), microseconds(event["end"], "UTC"), round(pad * 1e6)
    period = Period(first - margin, last + margin + 1)
    if pd.isna(event["camera"]):
        parts = catalog.parts(event["video"])
    else:
        parts = catalog.parts(None, event["camera"], *pd.to_datetime(list(period), unit="us", utc=True))
    footage = excerpts(parts, period)
    present, gone = with_sources(footage)
    for _, video, _, times in footage:
        if video.id in gone and times[0] <= last and times[-1] >= first:
            raise gone[video.id]
    return present


def write_footage(path: Path, footage: list[Excerpt], outlines: bool = False, tint: bool = False) -> None:
    """One video at the size of the first source, which keeps the frames' real timing."""
    rate, shape = footage[0].video.rate, (footage[0].video.height, footage[0].video.width)
    frames, stamps = tee(chain.from_iterable(_pictures(excerpt, shape, outlines, tint) for excerpt in footage))
    with drafting(path) as draft:
        write_video(
            draft,
            (picture for _, picture in frames),
            rate,
            pix_fmt="yuv444p" if shape[0] % 2 or shape[1] % 2 else "yuv420p",
            seconds=_played((time for time, _ in stamps), rate),
        )


def _played(times: Iterator[int], rate: float) -> Iterator[float]:
    """When each frame is shown."""
    played, previous = 0.0, None
    for time in times:
        if previous is not None:
            step = (time - previous) / 1e6
            played += min(step, 1 / rate + _LONGEST_PAUSE) if step >= 1e-3 else 1 / rate
        previous = time
        yield played


def _pictures(excerpt: Excerpt, shape: tuple[int, int], outlines: bool, tint: bool) -> Iterator[tuple[int, np.ndarray]]:
    part, video, frames, times = excerpt
    seconds, quality, masks, place = excerpt.read("seconds"), excerpt.read("quality"), pictures.masks(*excerpt[:3]), -1
    for moment, picture in read_pictures(video.path, seconds[0], seconds[-1], part.edition.recipe["frame_rate"]):
        # By time and not by count, since a damaged file need not lose the same frames at each reading.
        skipped = min(int(np.searchsorted(seconds, moment - 1e-5)), len(frames) - 1) - place - 1
        if skipped < 0:
            continue
        place += skipped + 1
        if picture.shape[:2] != shape:
            picture = np.asarray(Image.fromarray(picture).resize(shape[::-1]))
        if outlines:
            picture = pictures.marked(picture, next(islice(masks, skipped, None)), tint)
            if quality[place] != Quality.OK:
                picture = pictures.captioned(picture, f"not judged: {Quality(quality[place]).name.lower()}")
        yield times[place], picture
    if place < 0:
        raise pictures.SourceGone(f"the recording {video.path} no longer has the frames that were analysed")


def mask_folders(out: Path, footage: list[Excerpt]) -> list[Path]:
    """One video's masks go straight into `out`. Several get folders, named like them unless their names clash."""
    names = [clip_name(excerpt.video.path) for excerpt in footage]
    if len({name.casefold() for name in names}) < len(names) or not all(name.strip(".") for name in names):
        names = [excerpt.video.id for excerpt in footage]
    return [out / name for name in names] if len(names) > 1 else [out]


def mask_paths(folder: Path, excerpt: Excerpt) -> list[Path]:
    """CDnet's names, which count a video's frames from 1."""
    return [folder / f"bin{frame + 1:06}.png" for frame in excerpt.frames]


def write_masks(folder: Path, excerpt: Excerpt) -> None:
    """8-bit grey images of the source's size: 255 is foreground."""
    shape, empty = (excerpt.video.height, excerpt.video.width), None

    def encoded(mask: np.ndarray) -> bytes:
        image = Image.fromarray(pictures.enlarged(mask, shape).view(np.uint8) * np.uint8(255))
        return pictures.encoded(image, "PNG", compress_type=zlib.Z_RLE)

    for path, mask in zip(mask_paths(folder, excerpt), pictures.masks(*excerpt[:3]), strict=True):
        with drafting(path) as draft:
            draft.write_bytes(encoded(mask) if mask.any() else (empty := empty or encoded(mask)))
