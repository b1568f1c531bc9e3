"""`dynbg report`"""

from typing import Annotated

import typer

from dynbg_batch.cli import options
from dynbg_batch.cli.console import console
from dynbg_batch.units import printable
lazy from dynbg_batch.analysis.report.page import write_report


def report(
    store: options.Store,
    out: Annotated[
        str, typer.Option(metavar="PLACE", help="An .html file, or a folder to hold index.html: a path or s3://.")
    ] = "report.html",
    camera: options.Camera = None,
    since: options.Since = None,
    until: options.Until = None,
    days: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=100_000, help="Only the last N days of footage.")
    ] = None,
    min_area: options.MinArea = None,
    min_duration: options.MinDuration = None,
    gap: options.Gap = None,
    min_travel: options.MinTravel = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The page's heading.")] = None,
    pictures: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="How many events get a picture. Default: 600.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a file that is not such a report.")] = False,
) -> None:
    """Write one HTML page of activity, events and coverage. It works offline and without the recordings."""
    rules = options.rules(min_area=min_area, min_duration=min_duration, gap=gap, min_travel=min_travel)
    catalog = options.open_catalog(store)
    chosen = {"camera": camera, "start": since, "end": until, "days": days, "title": title, "pictures": pictures}
    console.print(printable(f"Report: {write_report(catalog, out, rules, overwrite=overwrite, **chosen)}"))
