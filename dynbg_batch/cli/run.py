"""`dynbg run`"""

import gc
from typing import Annotated, Any

import typer
lazy from distributed import Client

from dynbg_batch.cli.console import INTERRUPTED, console, errors
lazy from dynbg_batch.api import report_on
lazy from dynbg_batch.job import Job, make_job, parse_assignments
lazy from dynbg_batch.pipeline.driver import run_job
lazy from dynbg_batch.pipeline.estimate import estimate


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def run(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT", help="Files, folders, folders of numbered images, or one JOB.toml."),
    ],
    out: Annotated[str | None, _option("STORE", "The Zarr store to make or add to: a path or s3://.", "--out")] = None,
    model: Annotated[str | None, _option("fused|dtm|silk", "The detector. Default: fused.")] = None,
    preset: Annotated[str | None, _option("paper", "The chosen model exactly as published.")] = None,
    assignments: Annotated[
        list[str] | None, _option("NAME=VALUE", "Any setting, named as in a job file. Repeat for more.", "--set")
    ] = None,
    camera: Annotated[
        str | None,
        _option("NAME", "The inputs are consecutive recordings of this camera. With a job file: run only this one."),
    ] = None,
    timezone: Annotated[str | None, _option("ZONE", "The camera's time zone, like Europe/Oslo. Default: UTC.")] = None,
    scale: Annotated[
        int | None, _option("N", "Analyse at 1/N size. Default: the least N that leaves at most 960 x 540 pixels.")
    ] = None,
    since: Annotated[str | None, _option("TIME", "Only recordings that start then or later, like 2026-03-01.")] = None,
    until: Annotated[str | None, _option("TIME", "Only recordings that start before then.")] = None,
    tile: Annotated[int | None, _option("PIXELS", "The side of a tile. It does not affect results.")] = None,
    workers: Annotated[int | None, _option("N", "Processes of the local cluster. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, _option("ADDRESS", "Use a Dask cluster that is already running.")] = None,
    scratch: Annotated[str | None, _option("PLACE", "Where decoded frames wait: a folder or s3://.")] = None,
    keep_frames: Annotated[bool, typer.Option("--keep-frames", help="Store the decoded frames too.")] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Recompute the inputs that had other settings.")] = False,
    keep_old: Annotated[
        bool, typer.Option("--keep-old", help="Keep results that had other settings; use these from now on.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the work and its needs, and do none.")] = False,
) -> None:
    """Find what moves in recordings. Run again, it does only what is new."""
    gc.set_threshold(100_000)  # imports and listings make many objects, and no garbage
    named = {
        **{"out": out, "model": model, "preset": preset, "camera": camera, "timezone": timezone, "scale": scale},
        **{"since": since, "until": until, "tile": tile, "workers": workers, "scheduler": scheduler},
        **{"scratch": scratch, "keep_frames": keep_frames or None, "redo": redo or None, "keep_old": keep_old or None},
    }
    given = {name: value for name, value in named.items() if value is not None}
    job = make_job(inputs, **parse_assignments(assignments or []) | given)
    if dry_run:
        console.print(str(estimate(job)))
    else:
        raise typer.Exit(run_and_report(job))


def run_and_report(job: Job, client: Client | None = None) -> int:
    """Run a job, print its summary, write the report if it asks for one, and give the exit status."""
    try:
        summary = run_job(job, client, sole_job=True)
    except KeyboardInterrupt:
        errors.print("Interrupted. What was finished is kept, and the same command goes on from there.")
        return INTERRUPTED
    console.print(str(summary))
    if page := report_on(job):
        console.print(f"Report: {page}")
    gc.freeze()  # spares the exit a search through all of Dask's objects
    return summary.exit_status
