"""`dynbg status`"""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from dynbg_batch.units import count_text, printable, time_text
lazy from dynbg_batch.analysis.status import status as status_of
lazy from dynbg_batch.store.root import Store

_LISTED = 10


def status(
    store: Annotated[str, typer.Argument(metavar="STORE", help="A path or s3:// URL.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print everything, as JSON.")] = False,
    everything: Annotated[bool, typer.Option("--all", help=f"List all gaps and files, not just {_LISTED}.")] = False,
) -> None:
    """Show what is done, pending, damaged or failed and why, and the gaps in each camera's coverage."""
    found = status_of(Store.open(store))
    text = json.dumps(found) if as_json else "\n".join(map(printable, _lines(found, None if everything else _LISTED)))
    typer.echo(text)


def _lines(found: dict[str, Any], limit: int | None) -> Iterator[str]:
    yield f"{found['store']}: {_counts(found['videos'])}"
    for job in found["jobs"]:
        yield f"A job is running: process {job['pid']} on {job['host']}"
    for camera in found["cameras"]:
        yield ""
        yield from _camera_lines(camera, limit)
    for state in ("failed", "damaged", "pending"):
        if problems := [problem for problem in found["problems"] if problem["status"] == state]:
            yield ""
            yield from (f"{state}: {problem['path']}: {problem['message']}" for problem in problems[:limit])
            yield from _rest(problems, limit, state)


def _camera_lines(camera: dict[str, Any], limit: int | None) -> Iterator[str]:
    def local(time: str) -> str:
        return f"{datetime.fromisoformat(time).astimezone(ZoneInfo(camera['timezone'])):%Y-%m-%d %H:%M:%S}"

    title = "Stand-alone videos" if camera["name"] is None else f"Camera {camera['name']}"
    yield f"{title}: {_counts(camera['videos'])}"
    if camera["frames"]:
        period = f"from {local(camera['first'])} to {local(camera['last'])} ({camera['timezone']})"
        yield f"  {time_text(camera['seconds'])} of footage in {count_text(camera['frames'], 'frame')}, {period}"
    if camera["settings"] > 1:
        yield f"  made with {camera['settings']} different sets of settings"
    for kind in ("gap", "overlap"):
        periods = sorted(camera[f"{kind}s"], key=lambda period: -period["seconds"])
        for period in sorted(periods[:limit], key=lambda period: period["start"]):
            yield f"  {kind}: {local(period['start'])} to {local(period['end'])} ({time_text(period['seconds'])})"
        yield from (f"  {line}" for line in _rest(periods, limit, f"shorter {kind}s"))


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in counts.items())


def _rest(items: list[Any], limit: int | None, what: str) -> Iterator[str]:
    if limit and len(items) > limit:
        yield f"and {len(items) - limit:,} more {what}, which --all lists"
