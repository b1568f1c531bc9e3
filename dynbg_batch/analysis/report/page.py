"""Gathers a report and writes it."""

import os
from collections import defaultdict
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jinja2 import Environment, StrictUndefined

from dynbg_batch.analysis.catalog import Catalog, Period, Time, stored_times
from dynbg_batch.analysis.events import Rules, find_events
from dynbg_batch.analysis.outputs import check_free
from dynbg_batch.analysis.report import gallery
from dynbg_batch.analysis.report.views import HEAT_COLOURS, View
from dynbg_batch.store import index
from dynbg_batch.store.place import Folder, Place, place
from dynbg_batch.units import count_text

PICTURES = 600
"""About 10 MB, so that a report can be sent by mail."""

MOST_EVENTS = 1_000_000

_MARK = b'<meta name="generator" content="dynbg_batch report">'
_LISTED_FILES = 2000
_SILENCE = 6 * 3600 * 10**6  # microseconds by which a camera's footage may end before that of the others
_SCENE_SIDES = {50: 800, 500: 240}  # the busiest views get large scenes, the next ones small, and the rest none


def write_report(
    catalog: Catalog, out: str | os.PathLike[str], rules: Rules, overwrite: bool = False, **chosen: Any
) -> str:
    """Returns where it is. An earlier report is replaced at once and whole; any other file only if asked."""
    folder, name = _target(os.fspath(out))
    if folder.modified(name) is not None:
        taken = Path(folder.location, name)
        ours = not taken.is_dir() and _MARK in folder.get(name)[:1000]
        if not (ours or overwrite):
            raise ValueError(f"{folder.location}/{name} exists and is not a report: choose another place for it")
        if isinstance(folder, Folder) and not ours:
            check_free([taken], True, catalog)
    folder.put(name, render(catalog, rules, **chosen).encode())
    return f"{folder.location}/{name}"


def _target(out: str) -> tuple[Place, str]:
    if not out.lower().endswith((".html", ".htm")):
        return place(out), "index.html"
    return place(os.path.dirname(out)), os.path.basename(out)  # noqa: PTH119, PTH120 (a URL is no Path)


def render(
    catalog: Catalog,
    rules: Rules,
    camera: str | None = None,
    start: Time = None,
    end: Time = None,
    days: int | None = None,
    title: str | None = None,
    pictures: int | None = None,
) -> str:
    videos = index.read_all(catalog.store, None if camera is None else [camera])
    videos = videos if camera is None else videos.filter(pc.field("camera") == camera)
    if days is not None:
        if start is not None:
            raise ValueError("give the first day or the number of days, not both")
        start = _first_of_last_days(videos, end, days)
    events = find_events(catalog, rules, None, camera, start, end)
    if shortened := len(events) > MOST_EVENTS:
        events = events.iloc[-MOST_EVENTS:]
        start = events["start"].iloc[0]
    events["view"] = events["camera"].fillna("/" + events["video"])
    views = _views(catalog, videos, camera, start, end)
    parts = [part for view in views.values() for part in view.parts]
    shown = gallery.pictures_of(gallery.choose(events, PICTURES if pictures is None else pictures), parts)

    places = events.groupby("view").indices
    counts = {key: len(places.get(key, [])) for key in views}
    ranks = {key: rank for rank, key in enumerate(sorted(views, key=lambda key: (not views[key].camera, -counts[key])))}
    data = []
    for key, view in views.items():
        own = events.iloc[places.get(key, [])]
        side = next((side for most, side in _SCENE_SIDES.items() if ranks[key] < most), 0)
        pictured = {number: shown[label] for number, label in enumerate(own.index) if label in shown}
        data.append(view.data(own, side) | {"pictures": pictured})

    spans = [(view.span, view) for view in views.values() if view.span]
    newest = max((span.until for span, view in spans if view.camera), default=0)
    silent = {v.name: v.ending for v in views.values() if v.camera and (not v.span or v.span.until < newest - _SILENCE)}
    problems = _problems(videos, start, end)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"lasting": length_text, "file_name": os.path.basename, "counted": count_text}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(_asset("page.html")).render(
        title=title or "Activity report",
        dates=_dates([view.local(time) for span, view in spans for time in (span.since, span.until - 1)]),
        made=datetime.now(UTC),
        views=list(zip(views.values(), counts.values(), strict=True)),
        events=len(events),
        shortened=shortened,
        silent=silent,
        problems=problems.head(_LISTED_FILES).to_dict("records"),
        statuses=problems["status"].value_counts().to_dict(),
        rules=rules,
        heat_colours=", ".join(f"rgb({r} {g} {b} / {a / 255:.2f})" for r, g, b, a in HEAT_COLOURS),
        data=data,
        style=_asset("page.css"),
        script=_asset("page.js"),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _first_of_last_days(videos: pa.Table, end: Time, days: int) -> Time:
    """Counted back from the newest footage, unless a camera's clock has put that in the future."""
    recorded = videos.filter(pc.field("frames") > 0)
    zone = pc.max(recorded["timezone"]).as_py() or "UTC"
    starts = recorded["start"].cast(pa.int64()).to_numpy()
    starts = starts[Period.between(None, end or pd.Timestamp.now(UTC) + pd.Timedelta(days=1), zone).holds(starts)]
    if not len(starts):
        return None
    return pd.Timestamp(starts.max(), unit="us", tz=UTC).tz_convert(zone).date() - pd.Timedelta(days=days - 1)


def _views(catalog: Catalog, videos: pa.Table, camera: str | None, start: Time, end: Time) -> dict[str, View]:
    """Every camera, even one with no footage in the period, and then the stand-alone videos that have some."""
    by_camera, views = defaultdict(list), {}
    for part in catalog.parts(None, camera, start, end, whole=True):
        by_camera[part.camera].append(part)
    for name in sorted(pc.unique(videos["camera"].drop_null()).to_pylist(), key=str.casefold):
        own = videos.filter(pc.field("camera") == name)
        period = Period.between(start, end, pc.max(own["timezone"]).as_py() or "UTC")
        views[name] = View.of_camera(name, own, by_camera[name], period)
    for part in sorted(by_camera[None], key=lambda part: part.videos[0].path):
        views[f"/{part.videos[0].id}"] = View.of_video(part, Period.between(start, end, part.timezone))
    return views


def _problems(videos: pa.Table, start: Time, end: Time) -> pd.DataFrame:
    """The files that are not done, newest first. One whose time is unknown is in every period."""
    columns = ["path", "camera", "status", "message", "start", "timezone"]
    problems = videos.filter(pc.field("status") != "done").select(columns).to_pandas()
    problems = problems.fillna({"camera": "", "timezone": "UTC"}).assign(time="", kept=True)
    for zone, own in problems.dropna(subset="start").groupby("timezone"):
        problems.loc[own.index, "kept"] = Period.between(start, end, zone).holds(stored_times(own["start"]))
        problems.loc[own.index, "time"] = (
            own["start"].dt.tz_convert(zone).dt.strftime("%d %b %Y, %H:%M").str.lstrip("0")
        )
    problems = problems[problems["kept"]].assign(waiting=lambda rows: rows["status"] == "pending")
    return problems.sort_values(["waiting", "start"], ascending=[True, False])


def _dates(times: list[pd.Timestamp]) -> str:
    days = sorted({time.date() for time in times})
    return " to ".join(dict.fromkeys(f"{day.day} {day:%B %Y}" for day in [*days[:1], *days[-1:]]))


def length_text(seconds: float) -> str:
    """In its two largest units."""
    minutes, hours = int(seconds / 60 + 0.5), int(seconds / 3600 + 0.5)  # halves go up, as in the page's script
    if seconds < 59.5:
        return f"{seconds:.0f} s"
    if hours < 48:
        return f"{minutes // 60} h {minutes % 60} min".removeprefix("0 h ").removesuffix(" 0 min")
    return f"{hours // 24:,} days {hours % 24} h".removesuffix(" 0 h")
