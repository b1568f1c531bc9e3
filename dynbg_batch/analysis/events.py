"""Decides which tracks matter, and groups them into events."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass, fields, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from dynbg_batch.analysis.catalog import Catalog, Period, Time, UnknownName, stored_times
from dynbg_batch.analysis.tracks import (
    SIGHTING,
    Clock,
    Tracks,
    concatenate,
    follow,
    of_objects,
    part_tracks,
    watched_regions,
)
from dynbg_batch.store.parts import Part
from dynbg_batch.store.records import Video, camera_folder

LARGE = 0.01
"""The share of the picture from which an object counts even though it stays in place."""

REGION_SEPARATOR = " | "

_SPECK = 2e-4  # of the picture. Smaller objects must travel as far as this one, for their outlines jitter as much.
_SWING_SECONDS = 1.5  # one swing of a branch looks like travel, so what is seen more briefly must get further
_FEWEST_SIGHTINGS = 4  # of a small object; three glints can lie in a row by chance
_CONTEXT_SECONDS = 10  # beyond a period, where its events may go on
_MINUTE = pd.Timedelta(minutes=1)


@dataclass(frozen=True)
class Rules:
    min_area: float = 0  # source pixels that an object must reach
    min_duration: float = 0  # seconds that an event must last
    gap: float = 2  # seconds of calm that end an event
    min_travel: float = 1.5  # how far a small object must get, in its own sizes

    def __post_init__(self) -> None:
        for field, value in zip(fields(self), astuple(self), strict=True):
            if not 0 <= value < 1e9:
                raise ValueError(f"{field.name} must be from 0 to below 1e9, not {value}")


def find_events(
    catalog: Catalog,
    rules: Rules,
    video: str | None = None,
    camera: str | None = None,
    start: Time = None,
    end: Time = None,
    region: str | None = None,
) -> pd.DataFrame:
    """The events that reach into a video or a period. They are whole, just as in the table of the entire archive."""
    parts = catalog.parts(video, camera, start, end, whole=True)
    limit = Period() if video is None else Period.spanning(parts)
    known = sorted({name for part in parts for name in watched_regions(part)})
    if region is not None and parts and region not in known:
        raise UnknownName("watched region", region, known)

    groups: dict[tuple[str | None, str], list[Part]] = defaultdict(list)
    for part in parts:
        groups[part.camera, "" if part.camera else part.timezone].append(part)
    tables = [] if groups else [events_of([], rules)]
    for (name, _), own in groups.items():
        period = Period.between(start, end, own[-1].timezone).within(limit)
        if name is not None and period != Period():
            own = _with_neighbours(catalog, name, period.within(Period.spanning(own)), rules)
        tables.append(_reaching(events_of(own, rules, region), period))
    return pd.concat(tables).sort_values(["start", "id"], ignore_index=True)


def events_named(catalog: Catalog, rules: Rules, ids: Iterable[str], **chosen: Any) -> pd.DataFrame:
    """An id tells when its event starts, so only that day is gone through."""
    tables = []
    for name in dict.fromkeys(ids):
        start = pd.to_datetime(name.rpartition("_")[2], format="%Y%m%dT%H%M%S.%fZ", errors="coerce", utc=True)
        if pd.isna(start):
            raise ValueError(f"{name!r} is not an event's id, which is like pier_20260301T060000.000Z")
        around = find_events(catalog, rules, start=start - _MINUTE, end=start + _MINUTE, **chosen)
        if name not in around["id"].tolist():
            raise UnknownName("event", name, around["id"].tolist())
        tables.append(around[around["id"] == name])
    return pd.concat(tables)


def _with_neighbours(catalog: Catalog, camera: str, period: Period, rules: Rules) -> list[Part]:
    """The parts of a period, and those of the days around it for as far as its events go on into them."""
    margin, needed, parts = round((rules.gap + _CONTEXT_SECONDS) * 1e6), period, list[Part]()
    while True:
        start, end = pd.to_datetime([min(needed) - margin, max(needed) + margin], unit="us", utc=True)
        wider = catalog.parts(camera=camera, start=start, end=end, whole=True)
        if len(wider) <= len(parts):
            return parts
        parts = wider
        events = _reaching(events_of(parts, replace(rules, min_duration=0)), period)
        starts, ends = stored_times(events["start"]), stored_times(events["end"])
        needed = Period(starts.min(initial=period.since), ends.max(initial=period.until))


def _reaching(events: pd.DataFrame, period: Period) -> pd.DataFrame:
    return events[(stored_times(events["end"]) >= period.since) & (stored_times(events["start"]) < period.until)]


def map_parts[Result](function: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(function, parts))


def events_of(parts: Sequence[Part], rules: Rules, region: str | None = None) -> pd.DataFrame:
    """The events in some parts, which are in the order of camera and time. With `region`, those that touched it."""
    owners = [part for part in parts for _ in part.videos]
    videos = [video for part in parts for video in part.videos]
    names = [camera_folder(part.camera) if part.camera else part.videos[0].id for part in parts]
    series = pd.factorize(np.array(names, object))[0].repeat([len(part.videos) for part in parts])
    regions = list(dict.fromkeys(name for part in parts for name in watched_regions(part)))
    clock = Clock.of(videos, series)

    tracks = _gathered(parts, regions)
    tracks = concatenate([tracks.take(~tracks.loose), follow(tracks.take(tracks.loose), clock)])
    shapes = np.array([part.edition.shape for part in owners]).reshape(-1, 2)
    source_shapes = np.array([(video.height, video.width) for video in videos]).reshape(-1, 2)
    scales = source_shapes / shapes

    seen_in = tracks.peak["video"]
    big_enough = (tracks.peak["area"] * scales.prod(axis=1)[seen_in]).round() >= rules.min_area
    matters = _travels_or_is_large(tracks, clock, shapes.prod(axis=1)[seen_in], rules.min_travel)
    events = _grouped(tracks.take(clock.persists(tracks) & matters & big_enough), series, clock, rules.gap)

    kept = events.last["time"] - events.first["time"] >= math.floor(rules.min_duration * 1e6)
    if region is not None:
        kept &= events.regions[:, regions.index(region)] if region in regions else False
    prefixes = np.array(names, object).repeat([len(part.videos) for part in parts])
    return _table(events.take(kept), videos, owners, prefixes, scales, regions)


def _travels_or_is_large(tracks: Tracks, clock: Clock, pixels: np.ndarray, min_travel: float) -> np.ndarray:
    """Leaves in a gust and the digits of a clock do neither. `pixels` is the size of each track's picture."""
    size = np.sqrt(np.maximum(tracks.peak["area"], _SPECK * pixels))
    travel = np.where(tracks.sightings >= _FEWEST_SIGHTINGS, tracks.travel, 0)
    doubt = np.clip(_SWING_SECONDS / clock.seen(tracks), 1, 2)
    return (travel >= min_travel * doubt * size) | (tracks.total_area >= LARGE * pixels * tracks.sightings)


def _grouped(tracks: Tracks, series: np.ndarray, clock: Clock, gap: float) -> Tracks:
    """Merges the tracks of each series that no calm longer than `gap` parts."""
    tracks = tracks.take(np.lexsort([tracks.first["time"], series[tracks.first["video"]]]))
    own = series[tracks.first["video"]]
    last_seen = pd.Series(tracks.last["time"]).groupby(own).cummax().groupby(own).shift().to_numpy()  # NaN at first
    calm = (tracks.first["time"] - last_seen) / 1e6 - 1 / clock.rate[tracks.first["video"]]
    return tracks.merge(np.cumsum(~(calm <= gap + 1e-3)))


def _gathered(parts: Sequence[Part], regions: list[str]) -> Tracks:
    """The parts' tracks, with their videos and regions numbered through all of them."""
    pieces = [of_objects(np.empty(0, SIGHTING), np.empty((0, len(regions)), bool), np.empty(0, bool))]
    first_video = 0
    for part, columns in zip(parts, map_parts(part_tracks, parts), strict=True):
        tracks = Tracks(**columns)
        for sightings in (tracks.first, tracks.last, tracks.peak):
            sightings["video"] += first_video
        touched = np.zeros((len(tracks.first), len(regions)), bool)
        touched[:, [regions.index(name) for name in watched_regions(part)]] = tracks.regions
        pieces.append(tracks._replace(regions=touched))
        first_video += len(part.videos)
    return concatenate(pieces)


def _table(
    events: Tracks,
    videos: list[Video],
    owners: list[Part],
    prefixes: np.ndarray,
    scales: np.ndarray,
    regions: list[str],
) -> pd.DataFrame:
    first, last, peak = events.first, events.last, events.peak

    def text(values: Iterable[str | None], chosen: np.ndarray) -> pd.Series:
        return pd.Series(list(values), dtype="str").take(chosen).reset_index(drop=True)

    def utc(sightings: np.ndarray) -> pd.DatetimeIndex:
        return pd.to_datetime(sightings["time"].astype("datetime64[us]"), utc=True)

    ids, scale = [video.id for video in videos], scales[peak["video"]]
    stamps = pd.Series(np.datetime_as_string(first["time"].astype("datetime64[us]"), "ms", "UTC"), dtype="str")
    box = np.hstack([events.low[:, :2] * scale, events.high[:, 2:] * scale]).round().astype(int)
    mixes, mix = np.unique(events.regions, axis=0, return_inverse=True)
    return pd.DataFrame(
        {
            "id": text(prefixes, first["video"]) + "_" + stamps.str.replace("[-:]", "", regex=True),
            "camera": text((part.camera for part in owners), first["video"]),
            "start": utc(first),
            "end": utc(last),
            "duration": (last["time"] - first["time"]) / 1e6,
            "video": text(ids, first["video"]),
            "start_s": first["seconds"],
            "end_video": text(ids, last["video"]),
            "end_s": last["seconds"],
            "peak": utc(peak),
            "peak_video": text(ids, peak["video"]),
            "peak_s": peak["seconds"],
            "peak_frame": peak["frame"].astype(int),
            "area": (peak["area"] * scale.prod(axis=1)).round().astype(int),
            **dict(zip(("top", "left", "bottom", "right"), box.T, strict=True)),
            "regions": text((REGION_SEPARATOR.join(compress(regions, touched)) for touched in mixes), mix),
            "path": text((video.path for video in videos), first["video"]),
            "timezone": text((part.timezone for part in owners), first["video"]),
        }
    )
