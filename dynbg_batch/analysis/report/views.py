"""What the report says about one view: a camera, or a stand-alone video."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

from dynbg_batch.analysis import pictures, summaries
from dynbg_batch.analysis.catalog import Period, local_midnights, stored_times
from dynbg_batch.analysis.events import REGION_SEPARATOR, map_parts
from dynbg_batch.analysis.report.gallery import data_url
from dynbg_batch.analysis.status import camera_status
from dynbg_batch.store.parts import Part
from dynbg_batch.store.schema import HEAT_CELL

HEAT_COLOURS = np.array([(255, 237, 120, 0), (255, 214, 70, 110), (250, 130, 35, 160), (215, 30, 45, 190)])
"""RGBA, from no activity to the most."""


@dataclass
class View:
    name: str
    camera: bool
    zone: str
    period: Period  # of the report
    parts: list[Part]
    recorded: Period | None  # from its first to its last footage, ever
    gaps: np.ndarray  # (gap, 2), in microseconds
    bad_files: np.ndarray  # their starts

    @classmethod
    def of_camera(cls, name: str, videos: pa.Table, parts: list[Part], period: Period) -> View:
        found = camera_status(name, videos)
        times = [found["first"], *(gap[edge] for gap in found["gaps"] for edge in ("start", "end")), found["last"]]
        edges = stored_times(pd.to_datetime(times, format="ISO8601", utc=True))
        gaps = edges[1:-1].reshape(-1, 2).clip(*period)
        bad = videos.filter(pc.field("status").isin(["damaged", "failed"]))["start"].drop_null().cast(pa.int64())
        recorded = Period(int(edges[0]), int(edges[-1])) if found["first"] else None
        starts = np.sort(bad.to_numpy())
        return cls(
            name,
            True,
            found["timezone"],
            period,
            parts,
            recorded,
            gaps[gaps[:, 1] > gaps[:, 0]],
            starts[period.holds(starts)],
        )

    @classmethod
    def of_video(cls, part: Part, period: Period) -> View:
        (video,), nothing = part.videos, np.empty((0, 2), np.int64)
        bad = np.array([Period.of(video).since] * (video.status == "damaged"), np.int64)
        return cls(Path(video.path).name, False, part.timezone, period, [part], Period.of(video), nothing, bad)

    @property
    def span(self) -> Period | None:
        """What the timeline shows."""
        return self.recorded.within(self.period) if self.recorded and self.recorded.meets(self.period) else None

    @property
    def missing_seconds(self) -> float:
        return float(np.diff(self.gaps).sum() / 1e6)

    @property
    def recorded_seconds(self) -> float:
        return (self.span.until - self.span.since) / 1e6 - self.missing_seconds if self.span else 0

    @property
    def ending(self) -> str:
        """When its footage ends, as far as the report reaches."""
        if self.recorded is None or self.recorded.since >= self.period.until:
            return ""
        time = self.local(min(self.recorded.until, self.period.until))
        return f"{time.day} {time:%b %Y, %H:%M}"

    def local(self, time: int) -> pd.Timestamp:
        return pd.Timestamp(time, unit="us", tz="UTC").tz_convert(self.zone)

    def data(self, events: pd.DataFrame, scene_side: int) -> dict[str, Any]:
        """For the page's script. Times are in milliseconds since 1970."""
        data: dict[str, Any] = {"name": self.name, "camera": self.camera, "zone": self.zone}
        if not (self.span and self.parts):
            return data
        first, last = (self.local(time).date() for time in (self.span.since, self.span.until - 1))
        days = pd.date_range(first, last + pd.Timedelta(days=1))
        overviews = map_parts(summaries.overview, self.parts)
        unjudged = np.concatenate([overview["unjudged"] for overview in overviews]).clip(*self.span)
        height, width = self.parts[-1].edition.source_shape
        data |= {
            "size": [height, width],
            "span": _milliseconds(np.array(self.span)),
            "guessedStarts": sum(video.start_basis == "modified" for part in self.parts for video in part.videos),
            "firstDay": first.isoformat(),
            "midnights": _milliseconds(stored_times(local_midnights(days, self.zone))),
            "byHour": np.bincount(events["start"].dt.tz_convert(self.zone).dt.hour, minlength=24).tolist(),
            "gaps": _milliseconds(self.gaps),
            "unjudged": _milliseconds(unjudged[unjudged[:, 1] > unjudged[:, 0]]),
            "badFiles": _milliseconds(self.bad_files),
            "events": _columns(events),
        }
        if scene_side:
            scene = pictures.scene(self.parts)
            scene.thumbnail((scene_side, scene_side))
            data |= {"scene": data_url(pictures.encoded(scene, "JPEG", quality=78), "jpeg")} | self._heat(overviews)
        return data

    def _heat(self, overviews: list[dict[str, np.ndarray]]) -> dict[str, Any]:
        heats = (
            summaries.Heat(whole["foreground"], int(whole["frames"]))
            if self.period.covers(Period.spanning([part]))
            else summaries.heat(part, self.period)
            for part, whole in zip(self.parts, overviews, strict=True)
        )
        total = summaries.add_heat(heats, summaries.grid_shape(self.parts[-1]))
        share = total.foreground / max(total.frames, 1)
        # Not the maximum, or one flag or clock would outshine all traffic. The floor keeps a calm scene's specks pale.
        most = max(float(np.quantile(share[share > 0], 0.98)) if share.any() else 0, 1e-4)
        level = np.sqrt(share / most).clip(0, 1) * (len(HEAT_COLOURS) - 1)
        colours = np.stack([np.interp(level, range(len(HEAT_COLOURS)), channel) for channel in HEAT_COLOURS.T], -1)
        # The last squares may reach past the picture's edge.
        height, width = np.divide(self.parts[-1].edition.shape, HEAT_CELL)
        image = Image.fromarray(colours.round().astype(np.uint8)).resize(share.shape[::-1], box=(0, 0, width, height))
        return {"heat": data_url(pictures.encoded(image, "PNG"), "png"), "mostHeat": most if share.any() else 0}


def _milliseconds(times: np.ndarray) -> list[Any]:
    return (times // 1000).tolist()


def _columns(events: pd.DataFrame) -> dict[str, Any]:
    """Columns of numbers, which take a tenth of the space of records."""
    file, paths = pd.factorize(events["path"])
    mix, mixes = pd.factorize(events["regions"])
    return {
        "prefix": events["id"].iloc[0].rpartition("_")[0] if len(events) else "",
        "start": _milliseconds(stored_times(events["start"])),
        "length": (events["duration"] * 1000).round().astype(int).tolist(),
        "area": events["area"].tolist(),
        "box": events[["top", "left", "bottom", "right"]].to_numpy().ravel().tolist(),
        "file": file.tolist(),
        "files": [os.path.basename(path) for path in paths.tolist()],  # noqa: PTH119 (ten times as fast)
        "second": events["start_s"].astype(int).tolist(),
        "mix": mix.tolist(),
        "mixes": [each.split(REGION_SEPARATOR) if each else [] for each in mixes],
    }
