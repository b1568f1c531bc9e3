"""Which videos a store has, and where their results lie. Commands start sooner for its needing no xarray or Dask."""

import json
import re
from datetime import date, datetime, timedelta
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynbg_batch.store import index
from dynbg_batch.store.parts import Part, parts_of
from dynbg_batch.store.records import Video, camera_folder, digest, video_key
from dynbg_batch.store.root import Store

Time = str | date | datetime | np.datetime64 | None
"""Without a zone of its own, a time is read in the camera's."""

_LONGEST_RECORDING = timedelta(days=7)  # that is found by a period which begins after the day that it starts on
_FOREVER = 2**62


class Period(NamedTuple):
    """In microseconds since 1970, like the stored times. `until` is the first moment left out."""

    since: int = -_FOREVER
    until: int = _FOREVER

    @classmethod
    def between(cls, start: Time, end: Time, zone: str) -> Period:
        period = cls(
            -_FOREVER if start is None else microseconds(start, zone),
            _FOREVER if end is None else microseconds(end, zone),
        )
        if period.since > period.until:
            raise ValueError(f"the period ends ({end}) before it starts ({start})")
        return period

    @classmethod
    def of(cls, video: Video) -> Period:
        assert video.start
        start = round(video.start.timestamp() * 1e6)
        return cls(start, start + max(round(video.duration * 1e6), 1))

    @classmethod
    def spanning(cls, parts: list[Part]) -> Period:
        spans = [cls.of(video) for part in parts for video in part.videos]
        return cls(min(span.since for span in spans), max(span.until for span in spans))

    def within(self, other: Period) -> Period:
        return Period(max(self.since, other.since), min(self.until, other.until))

    def holds(self, times: np.ndarray) -> np.ndarray:
        return (times >= self.since) & (times < self.until)

    def meets(self, other: Period) -> bool:
        return other.until > self.since and other.since < self.until

    def covers(self, other: Period) -> bool:
        return self.since <= other.since and other.until <= self.until


def microseconds(time: Time, zone: str) -> int:
    try:
        # With the year last, 01/03/2026 could be either of two days.
        if isinstance(time, str) and not re.match(r"\s*\d{4}", time):
            raise ValueError
        stamp = pd.Timestamp(time)
    except ValueError:
        raise ValueError(f"{time!r} is not a time like 2026-03-01 or 2026-03-01T06:00") from None
    stamp = stamp if stamp.tzinfo else stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return round(stamp.timestamp() * 1e6)


def stored_times(times: pd.Series | pd.DatetimeIndex) -> np.ndarray:
    return times.to_numpy("datetime64[us]").view(np.int64)


def local_midnights(days: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    """When the days begin. Some zones change their clocks at midnight."""
    return days.tz_localize(zone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward")


class UnknownName(KeyError, ValueError):
    """There is no such camera, video, region or event."""

    def __init__(self, kind: str, name: str, known: list[str]) -> None:
        nearest = get_close_matches(name, known, n=1)
        listing = f"; the store has {', '.join(map(repr, known))}" if 0 < len(known) <= 8 else ""
        self.message = f"there is no {kind} {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else listing)
        super().__init__(kind, name, known[:8])

    def __str__(self) -> str:
        return self.message


def check_one_view(parts: list[Part]) -> None:
    if len({part.camera or part.group for part in parts}) > 1:
        raise ValueError("the store has several cameras or stand-alone videos here: name a camera or a video")


def clip_name(path: str) -> str:
    """A recording's name without its folders and extension. CDnet keeps a clip's frames in NAME/input."""
    place = PurePosixPath(Path(path).as_posix())
    return place.parent.name if place.name == "input" else place.stem


class Catalog:
    def __init__(self, store: Store) -> None:
        self.store = store

    @cached_property
    def videos(self) -> pd.DataFrame:
        """Every video, by its id, as of the first use of this table."""
        videos = index.read_all(self.store).to_pandas().set_index("id")
        videos.insert(5, "end", videos["start"] + pd.to_timedelta(videos["duration"], "s").dt.round("us"))
        recipes = {text: digest(json.loads(text), length=8) for text in videos["recipe"].cat.categories}
        videos["settings"] = videos["recipe"].map(recipes).astype("str")
        videos["group"] = (videos["stretch"] + "/" + videos["edition"].astype("str")).where(videos["edition"] > 0)
        internal = ["content", "head", "retry", "attempts", "edition", "recipe", "unfinished", "untidy"]
        return videos.drop(columns=internal).sort_values(["camera", "start", "modified"], kind="stable")

    @property
    def cameras(self) -> list[str]:
        return sorted(self.videos["camera"].dropna().unique())

    def find(self, video: str) -> pd.DataFrame:
        """The rows of `videos` that have this id, path or file name."""
        if video in self.videos.index:
            return self.videos.loc[[video]]
        paths = self.videos["path"]
        likely = paths[paths.str.contains(Path(video).name, regex=False)]
        typed = {video, str(Path(video).absolute())}
        found = [key for key, path in likely.items() if typed & {path, Path(path).name, clip_name(path)}]
        if not found:
            raise UnknownName("video", video, [Path(path).name for path in paths[-1000:]])
        return self.videos.loc[found]

    def video_id(self, video: str) -> str:
        """The id of the one video that has this id, path or file name."""
        ids = self.find(video).index
        if len(ids) > 1:
            raise ValueError(f"{len(ids)} videos are called {video!r}: give one's id, such as {', '.join(ids[:5])}")
        return ids[0]

    def parts(
        self,
        video: str | None = None,
        camera: str | None = None,
        start: Time = None,
        end: Time = None,
        whole: bool = False,
    ) -> list[Part]:
        """Where the results lie: of one video, or of a camera's or all videos that reach into a period.

        With `whole`, each part also holds the other videos of its day.
        """
        if video is not None:
            parts = self._video_parts(video)
            if camera not in (None, parts[0].camera):
                raise ValueError(f"{parts[0].videos[0].path} is not a recording of the camera {camera!r}")
            return parts
        parts = []
        for stretch in self.store.read_many(self._stretches(camera, start, end)):
            period = Period.between(start, end, stretch.timezone)
            finished = [each for each in stretch.videos.values() if each.frames and each.start]
            if reaching := [each for each in finished if period.meets(Period.of(each))]:
                parts += parts_of(self.store.place, stretch, finished if whole else reaching)
        return sorted(parts, key=lambda part: (part.camera or "", part.videos[0].start))

    def _video_parts(self, video: str) -> list[Part]:
        # The record is read afresh, since a job may have replaced the results.
        stretch = self.store.read(video_key(video)) if re.fullmatch(r"[a-z0-9_-]+", video) else None
        if not stretch:
            video = self.video_id(video)
            key = self.videos.loc[video, "stretch"]
            stretch = self.store.read(key) if isinstance(key, str) else None
        found = stretch.videos.get(video) if stretch else None
        if not (stretch and found and found.frames):
            path, status, message = self.videos.loc[video, ["path", "status", "message"]]
            raise ValueError(f"{path} has no results: it is {status}{message and f' ({message})'}")
        return parts_of(self.store.place, stretch, [found])

    def _stretches(self, camera: str | None, start: Time, end: Time) -> list[str]:
        keys = self.store.keys() if camera is None else self.store.keys(f"cameras/{camera_folder(camera)}")
        if camera is not None and not keys and camera not in self.cameras:
            raise UnknownName("camera", camera, self.cameras)

        def day(time: Time, margin: timedelta) -> str:
            return str((np.datetime64(microseconds(time, "UTC"), "us") + np.timedelta64(margin)).astype("M8[D]"))

        first = "" if start is None else day(start, -_LONGEST_RECORDING)
        last = "9" if end is None else day(end, timedelta(days=1))
        return [key for key in keys if key.startswith("videos/") or first <= key.rpartition("/")[2] <= last]
