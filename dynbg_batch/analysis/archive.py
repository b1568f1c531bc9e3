"""A store's results, as tables and lazy datasets."""

import json
from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd
import xarray as xr
lazy from matplotlib.axes import Axes

from dynbg_batch.analysis import activity, pictures
from dynbg_batch.analysis.catalog import Catalog, Period, Time, check_one_view, stored_times
from dynbg_batch.analysis.events import Rules, find_events
from dynbg_batch.analysis.series import Selection, lazy_variables
from dynbg_batch.store.parts import Part
from dynbg_batch.store.root import Store
lazy from dynbg_batch.analysis.display import plot_frame, summary_html
lazy from dynbg_batch.analysis.report.page import write_report

_FRAME_VARIABLES = ("mask", "quality", "area", "objects", "score", "luma", "chroma", "seconds")


def open_archive(store: str | PathLike[str]) -> Archive:
    """Open a store by its path or s3:// URL. That is safe while a job is writing: only committed work is seen."""
    return Archive(Store.open(store))


class Archive(Catalog):
    """Wherever a method takes a video, that is its id, or its path or file name if no other video has the same."""

    def __repr__(self) -> str:
        return f"<dynbg_batch.Archive {self.store.place.location}>"

    def _repr_html_(self) -> str:
        return summary_html(self)

    @cached_property
    def events(self) -> pd.DataFrame:
        """Every event by the default rules, as of the first use of this table."""
        return self.find_events()

    def find_events(
        self,
        video: str | None = None,
        camera: str | None = None,
        start: Time = None,
        end: Time = None,
        *,
        region: str | None = None,
        min_area: float = Rules.min_area,
        min_duration: float = Rules.min_duration,
        gap: float = Rules.gap,
        min_travel: float = Rules.min_travel,
    ) -> pd.DataFrame:
        """The events of a video, camera, period or region, grouped anew from the stored objects.

        Objects count if they reach `min_area` source pixels, and are large or travel `min_travel` times their size.
        An event ends after `gap` seconds without one, and is listed if it lasts `min_duration` seconds.
        """
        return find_events(self, Rules(min_area, min_duration, gap, min_travel), video, camera, start, end, region)

    def video(self, video: str) -> xr.Dataset:
        """One slice for each decoded frame. Of a pending video, the frames that are finished."""
        (part,) = parts = self.parts(video=video)
        found = part.videos[0]
        dataset = _frames(parts, Period()).drop_vars("video")
        return dataset.assign_attrs(id=found.id, path=found.path, status=found.status, start_basis=found.start_basis)

    def camera(self, name: str, start: Time = None, end: Time = None) -> xr.Dataset:
        """The frames of a camera's files from `start` up to `end`, in time order. Overlapping files are interleaved."""
        parts = self.parts(camera=name, start=start, end=end)
        examples = parts or self.parts(camera=name, end=end)[-1:] or self.parts(camera=name)[:1]
        if not examples:
            raise ValueError(f"the camera {name!r} has no finished frames")
        return _frames(examples, Period.between(start, end, examples[0].timezone)).assign_attrs(camera=name)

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

    def activity(
        self,
        video: str | None = None,
        camera: str | None = None,
        start: Time = None,
        end: Time = None,
        every: str = "1h",
    ) -> xr.Dataset:
        """Lazy: in each bin of time, the seconds `watched` and the shares that were `active` and `foreground`.

        Bins follow the camera's clock, which the coordinate `local` gives. Where nothing was watched, shares are NaN.
        """
        return activity.activity(*self._footage(video, camera, start, end), every)

    def heat_map(
        self, video: str | None = None, camera: str | None = None, start: Time = None, end: Time = None
    ) -> xr.DataArray:
        """Lazy: the share of the judged frames in which each place was foreground. y and x are in source pixels."""
        return activity.heat_map(*self._footage(video, camera, start, end))

    def scene(
        self, video: str | None = None, camera: str | None = None, start: Time = None, end: Time = None
    ) -> np.ndarray:
        """A stored RGB picture of the scene at the source's size, taken near noon if there is one."""
        parts, _ = self._footage(video, camera, start, end)
        return np.asarray(pictures.scene(parts).resize(parts[-1].edition.source_shape[::-1]))

    def plot_frame(self, video: str, seconds: float = 0, ax: Axes | None = None) -> Axes:
        """Draw the frame nearest to a time in a video, with its mask, on axes in source pixels."""
        return plot_frame(self.parts(video=video)[0], seconds, ax)

    def report(
        self,
        out: str | PathLike[str] = "report.html",
        camera: str | None = None,
        start: Time = None,
        end: Time = None,
        *,
        days: int | None = None,
        title: str | None = None,
        pictures: int | None = None,
        overwrite: bool = False,
        **rules: float,
    ) -> str:
        """Do what `dynbg report` does, and return where the page is. `rules` are those of `find_events`."""
        chosen = {"camera": camera, "start": start, "end": end, "days": days, "title": title, "pictures": pictures}
        return write_report(self, out, Rules(**rules), overwrite, **chosen)

    def _footage(self, video: str | None, camera: str | None, start: Time, end: Time) -> tuple[list[Part], Period]:
        """Of one view. An archive that has only one needs no name for it."""
        parts = self.parts(video, camera, start, end)
        period = Period.between(start, end, parts[-1].timezone) if parts else Period()
        if not parts or not period.meets(Period.spanning(parts)):
            raise ValueError("there is no finished footage in this period")
        check_one_view(parts)
        return parts, period


def _within(table: pd.DataFrame, part: Part, start: Time, end: Time) -> pd.DataFrame:
    return table[Period.between(start, end, part.timezone).holds(stored_times(table["time"]))]


def _frames(parts: list[Part], period: Period) -> xr.Dataset:
    """Reads the times, which make the index. All else is lazy."""
    times, rows = [], []
    for part in parts:
        first, stop = part.videos[0].first, part.videos[-1].first + part.videos[-1].frames
        rows.append(np.concatenate([np.arange(video.first, video.first + video.frames) for video in part.videos]))
        times.append(part.read("time", slice(first, stop))[rows[-1] - first].astype("datetime64[us]"))
    time, videos = np.concatenate(times), [video for part in parts for video in part.videos]
    order = np.argsort(time, kind="stable")
    order = order[slice(*np.searchsorted(time[order].view(np.int64), period))]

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
