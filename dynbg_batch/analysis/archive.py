"""A store's results, as tables and lazy datasets."""

import json
import re
from datetime import date, datetime, timedelta
from difflib import get_close_matches
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd
import xarray as xr

from dynbg_batch.analysis.series import Selection, lazy_variables
from dynbg_batch.store import index
from dynbg_batch.store.parts import Part, parts_of
from dynbg_batch.store.records import Video, camera_folder, digest, video_key
from dynbg_batch.store.root import Store

Time = str | date | datetime | np.datetime64 | None
"""Without a zone of its own, a time is read in the camera's."""

_FRAME_VARIABLES = ("mask", "quality", "area", "objects", "score", "luma", "chroma", "seconds")
_LONGEST_RECORDING = timedelta(days=7)  # that is found by a period which begins after the day that it starts on


def open_archive(store: str | PathLike[str]) -> "Archive":
    """Open a store by its path or s3:// URL. That is safe while a job is writing: only committed work is seen."""
    return Archive(Store.open(store))


class Archive:
    def __init__(self, store: Store) -> None:
        self.store = store

    def __repr__(self) -> str:
        return f"<dynbg_batch.Archive {self.store.place.location}>"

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

    def video(self, video: str) -> xr.Dataset:
        """One slice for each decoded frame. Of a pending video, the frames that are finished."""
        (part,) = parts = self.parts(video=video)
        found = part.videos[0]
        dataset = _frames(parts, None, None).drop_vars("video")
        return dataset.assign_attrs(id=video, path=found.path, status=found.status, start_basis=found.start_basis)

    def camera(self, name: str, start: Time = None, end: Time = None) -> xr.Dataset:
        """The frames of a camera's files from `start` up to `end`, in time order. Overlapping files are interleaved."""
        parts = self.parts(camera=name, start=start, end=end)
        examples = parts or self.parts(camera=name, end=end)[-1:] or self.parts(camera=name)[:1]
        if not examples:
            raise ValueError(f"the camera {name!r} has no finished frames")
        return _frames(examples, *_period(start, end, examples[0].timezone)).assign_attrs(camera=name)

    def objects(
        self, video: str | None = None, camera: str | None = None, start: Time = None, end: Time = None
    ) -> pd.DataFrame:
        """One row for each object of each frame: its box, area and centre in analysed pixels."""
        tables = [_within(part.objects(), part, start, end) for part in self.parts(video, camera, start, end)]
        return (
            pd.concat(tables).drop(columns="row").sort_values("time", kind="stable", ignore_index=True)
            if tables
            else pd.DataFrame()
        )

    def snapshots(
        self, video: str | None = None, camera: str | None = None, start: Time = None, end: Time = None
    ) -> xr.Dataset:
        """The model over time, on a grid of locations that lie `stride` analysed pixels apart."""
        parts = [part for part in self.parts(video, camera, start, end) if "snapshot_frame" in part.edition.arrays]
        tables = []
        for owner, part in enumerate(parts):
            rows = part.read("snapshot_frame")
            table = part.table(rows, {"snapshot": np.arange(len(rows)), "owner": np.full(len(rows), owner)})
            tables.append(_within(table, part, start, end))
        if not tables:
            return xr.Dataset(coords={"time": np.empty(0, "datetime64[us]")})
        table = pd.concat(tables).sort_values("time", kind="stable")
        selection = Selection(parts, table["owner"].to_numpy(), table["snapshot"].to_numpy())
        names = [name for name in parts[0].edition.arrays if name.startswith("snapshot_") and name != "snapshot_frame"]
        variables = lazy_variables(selection, names, "time")
        coordinates = {"time": table["time"].dt.tz_localize(None).to_numpy()} | {
            name: ("time", table[name].to_numpy()) for name in ("video", "frame", "seconds")
        }
        renamed = {name.removeprefix("snapshot_"): variable for name, variable in variables.items()}
        return xr.Dataset(
            renamed, coordinates, _provenance(parts[0]) | {"stride": parts[0].edition.recipe["snapshot_stride"]}
        )

    def parts(
        self, video: str | None = None, camera: str | None = None, start: Time = None, end: Time = None
    ) -> list[Part]:
        """Where the results lie: of one video, or of a camera's or all videos that reach into a period."""
        if video is not None:
            return self._video_parts(video)
        keys = self.store.keys() if camera is None else self._days(camera, start, end)
        parts = []
        for stretch in self.store.read_many(keys):
            since, until = _period(start, end, stretch.timezone)
            parts += parts_of(
                self.store.place, stretch, [v for v in stretch.videos.values() if _reaches(v, since, until)]
            )
        return sorted(parts, key=lambda part: (part.camera or "", part.videos[0].start))

    def _video_parts(self, video: str) -> list[Part]:
        # The record is read afresh, since a job may have replaced the results.
        alone = re.fullmatch(r"[a-z0-9_-]+", video) and self.store.read(video_key(video))
        if not alone and video not in self.videos.index:
            raise KeyError(f"there is no video with the id {video!r}; archive.videos is indexed by the ids")
        key = None if alone else self.videos.loc[video, "stretch"]
        stretch = alone or (self.store.read(key) if isinstance(key, str) else None)
        found = stretch.videos.get(video) if stretch else None
        if not (stretch and found and found.frames):
            path, status, message = self.videos.loc[video, ["path", "status", "message"]]
            raise ValueError(f"{path} has no results: it is {status}{message and f' ({message})'}")
        return parts_of(self.store.place, stretch, [found])

    def _days(self, camera: str, start: Time, end: Time) -> list[str]:
        keys = self.store.keys(f"cameras/{camera_folder(camera)}")
        if not keys and camera not in self.cameras:
            nearest = get_close_matches(camera, self.cameras, n=1)
            raise KeyError(f"there is no camera {camera!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else ""))
        since, until = _period(start, end, "UTC")  # near enough to choose days by
        first = (since - _LONGEST_RECORDING).date().isoformat() if since else ""
        last = (until + timedelta(days=1)).date().isoformat() if until else "9"
        return [key for key in keys if first <= key.rpartition("/")[2] <= last]


def _period(start: Time, end: Time, zone: str) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    def moment(time: Time) -> pd.Timestamp | None:
        if time is None:
            return None
        stamp = pd.Timestamp(time)
        return stamp if stamp.tzinfo else stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")

    return moment(start), moment(end)


def _reaches(video: Video, since: datetime | None, until: datetime | None) -> bool:
    if not (video.frames and video.start):
        return False
    return not (since and video.start + timedelta(seconds=video.duration) <= since) and not (
        until and video.start >= until
    )


def _within(table: pd.DataFrame, part: Part, start: Time, end: Time) -> pd.DataFrame:
    since, until = _period(start, end, part.timezone)
    table = table[table["time"] >= since] if since else table
    return table[table["time"] < until] if until else table


def _frames(parts: list[Part], since: pd.Timestamp | None, until: pd.Timestamp | None) -> xr.Dataset:
    """Reads the times, which make the index. All else is lazy."""
    times, rows = [], []
    for part in parts:
        first, stop = part.videos[0].first, part.videos[-1].first + part.videos[-1].frames
        rows.append(np.concatenate([np.arange(video.first, video.first + video.frames) for video in part.videos]))
        times.append(part.read("time", slice(first, stop))[rows[-1] - first].astype("datetime64[us]"))
    time, videos = np.concatenate(times), [video for part in parts for video in part.videos]
    order = np.argsort(time, kind="stable")
    bounds = [
        bound and np.searchsorted(time[order], bound.tz_convert(None).to_datetime64()) for bound in (since, until)
    ]
    order = order[slice(*bounds)]

    owners = np.repeat(np.arange(len(parts), dtype=np.int32), [len(each) for each in rows])
    variables = lazy_variables(Selection(parts, owners[order], np.concatenate(rows)[order]), _FRAME_VARIABLES, "time")
    ids = np.repeat(np.array([video.id for video in videos], object), [video.frames for video in videos])
    coordinates = {
        "time": time[order],
        "seconds": variables.pop("seconds"),
        "video": xr.Variable("time", ids[order], fastpath=True),
    }
    return xr.Dataset(variables, coordinates, _provenance(parts[0]))


def _provenance(part: Part) -> dict[str, object]:
    edition = part.edition
    return {"settings": json.dumps(edition.recipe), "version": edition.version, "source_shape": edition.source_shape}
