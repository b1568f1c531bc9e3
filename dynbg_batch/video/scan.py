"""One pass over a file's packets, without decoding, after which any part of it can be decoded on its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dynbg_batch.video.container import open_video
from dynbg_batch.video.files import VideoError
from dynbg_batch.video.find import images_in
from dynbg_batch.video.packets import list_packets
from dynbg_batch.video.probe import Info, probe_images, probe_video
from dynbg_batch.video.seek import Chart, Entry
from dynbg_batch.video.timeline import Seconds, timeline

_LONGEST_GROUP = 1024  # frames from one keyframe to the next, beyond which spans begin between them


class FileSpan(NamedTuple):
    """Consecutive frames of a file, and all that is needed to decode them. Packets are numbered as stored."""

    path: str
    info: Info
    first: int  # how many frames are expected before these
    packets: np.ndarray  # for each expected frame, in order: the packet that holds it
    seconds: Seconds  # its time
    ordered: bool  # if not, the decoder gives the frames in an order of its own, and they take the times in turn
    keys: dict[int, int]  # the keyframe that each packet depends on, in the span's groups, and the next
    bad: set[int]  # packets among them that the container shows to be damaged
    near_gaps: set[int]  # and those near a pause in the timestamps, where frames may have been lost
    entry: Entry
    earlier: Entry  # where to begin if `entry` proves not to stand on its own

    @property
    def frames(self) -> int:
        """An upper bound: damaged packets and the second fields of interlaced frames give none."""
        return len(self.seconds)


class ImageSpan(NamedTuple):
    """Consecutive pictures of a folder."""

    path: str
    info: Info
    first: int
    images: list[str]

    @property
    def frames(self) -> int:
        return len(self.images)

    @property
    def seconds(self) -> Seconds:
        return np.arange(self.first, self.first + self.frames) / self.info.rate


Span = FileSpan | ImageSpan


@dataclass(frozen=True)
class ImageScan:
    path: str
    info: Info
    images: list[str]
    problem: str = ""

    @property
    def frames(self) -> int:
        return len(self.images)

    @property
    def seconds(self) -> Seconds:
        return self.span(0, self.frames).seconds

    def spans(self, frames: int) -> list[Span]:
        return [self.span(start, start + frames) for start in range(0, self.frames, frames)]

    def span(self, start: int, stop: int) -> Span:
        return ImageSpan(self.path, self.info, start, self.images[start:stop])


@dataclass(frozen=True)
class FileScan:
    path: str
    info: Info
    problem: str
    bad: np.ndarray  # for each packet: whether the container shows it to be damaged
    packets: np.ndarray  # for each expected frame, in order: the packet that holds it
    seconds: Seconds  # its time
    keys: np.ndarray  # and the packet of the keyframe that it depends on
    ordered: bool
    chart: Chart

    @property
    def frames(self) -> int:
        return len(self.seconds)

    def spans(self, frames: int) -> list[Span]:
        """The file in parts of about this many frames. They begin at keyframes, so that nothing is decoded twice."""
        cuts = [0]
        places = list(self._places_to_cut(frames))
        for place, following in pairwise(places):
            if place > cuts[-1] and (place + following) / 2 - cuts[-1] > frames:
                cuts.append(place)
        return [self.span(start, stop) for start, stop in pairwise([*cuts, self.frames])]

    def span(self, start: int, stop: int) -> Span:
        """These frames. Where only the decoder knows their order, their whole groups."""
        key = int(self.keys[start])
        groups = slice(int(np.searchsorted(self.keys, key)), np.searchsorted(self.keys, self.keys[stop - 1], "right"))
        own, touched = slice(start, stop) if self.ordered else groups, self.packets[groups]
        keys = dict(zip(touched.tolist(), self.keys[groups].tolist(), strict=True))
        keys |= {following: following for following in self.keys[groups.stop :][:1].tolist()}
        bad = {number for number in keys if self.bad[number]}
        near_gaps = set(touched[self._near_gaps[groups]].tolist())
        if not self.ordered:  # frames stored after the keyframe may be shown before it, and lean on the group before
            key = self.chart.key_before(key)
        entries = self.chart.entry(key), self.chart.entry(self.chart.key_before(self.chart.key_before(key)))
        frames = own.start, self.packets[own], self.seconds[own], self.ordered
        return FileSpan(self.path, self.info, *frames, keys, bad, near_gaps, *entries)

    @cached_property
    def _near_gaps(self) -> np.ndarray:
        steps = np.diff(self.seconds, prepend=0)
        gaps = (steps > 1.5 * np.median(steps)) & (self.info.codec == "h264")
        reach = 8  # frames are stored a little before or after their place in time
        return np.convolve(gaps, np.ones(2 * reach + 1))[reach:-reach] > 0

    def _places_to_cut(self, frames: int) -> Iterator[int]:
        starts = np.flatnonzero(np.diff(self.keys, prepend=-1)).tolist()
        for start, stop in pairwise([*starts, self.frames]):
            # Each cut within a group costs decoding it again from its start, so there are few.
            too_long = self.ordered and stop - start > max(_LONGEST_GROUP, 2 * frames)
            step = max(frames, _LONGEST_GROUP // 2, (stop - start) // 8) if too_long else stop - start
            yield from range(start, stop, step)
        yield self.frames


Scan = FileScan | ImageScan


def scan(path: str, frame_rate: float | None = None) -> Scan:
    """List a recording's frames, with their real times. `frame_rate` serves one that has no timestamps."""
    if images := images_in(path):
        return ImageScan(path, probe_images(images, frame_rate), [image.path for image in images])
    with open_video(path) as video:
        info, first = probe_video(video, frame_rate)
        indexed = video.has_index()
        reorders, tick = video.stream.codec_context.has_b_frames, float(video.stream.time_base or 0)
    with open_video(path) as video:
        table, problem = list_packets(video)
        chart = Chart(video, table, indexed)
    packets, seconds, keys, ordered, lost_start = _frames(table, first, info, tick, reorders)
    if len(seconds) > 1 and not info.rate_assumed:
        info = info._replace(rate=float(f"{(len(seconds) - 1) / seconds[-1]:.5g}"))
    last_step = float(np.median(np.diff(seconds))) if len(seconds) > 1 else 1 / info.rate
    info = info._replace(duration=round(float(seconds[-1]) + last_step, 6))
    problem = problem or ("its first frames cannot be decoded" if lost_start else "")
    return FileScan(path, info, problem, table["bad"], packets, seconds, keys, ordered, chart)


def _frames(
    table: np.ndarray, first: int, info: Info, tick: float, reorders: bool
) -> tuple[np.ndarray, Seconds, np.ndarray, bool, bool]:
    """From packets as stored to frames as shown, given the packet of the first frame that could be decoded.

    Gives the `packets`, `seconds`, `keys` and `ordered` of a scan, and whether damage took the file's first frames.
    """
    keys = np.flatnonzero(table["key"])
    usable = table[keys[0] :]
    pts, dts = (usable[stamp] * (np.nan if info.rate_assumed else tick) for stamp in ("pts", "dts"))
    seconds, ordered = timeline(pts, dts, keys - keys[0], 1 / info.rate, reorders)
    order = np.argsort(seconds)
    packets = order + keys[0]
    leans_on = np.maximum.accumulate(np.where(table["key"][packets], packets, keys[0]))
    if not ordered:  # the first frame that is shown takes the first time of its group
        first = int(keys[keys <= first][-1])
    shown = (seconds >= seconds[first - keys[0]]) & ~usable["hidden"]
    lost_start = table["bad"][0] if keys[0] else not (shown[0] or usable["hidden"][0])
    seconds, shown = seconds[order], shown[order]
    if not shown.any():
        raise VideoError("no frame of the video can be decoded")
    return packets[shown], (seconds[shown] - seconds[shown][0]).round(6), leans_on[shown], ordered, bool(lost_start)
