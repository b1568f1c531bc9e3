"""The options that the commands which read a store have in common."""

from pathlib import Path
from typing import Annotated, Any

import typer

lazy from dynbg_batch.analysis.catalog import Catalog
lazy from dynbg_batch.analysis.events import Rules
lazy from dynbg_batch.store import root


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


Store = Annotated[str, typer.Argument(metavar="STORE", help="The results: a path or s3://.")]
Camera = Annotated[str | None, _option("NAME", "Only this camera.")]
Video = Annotated[str | None, _option("NAME", "Only this video: its id, file name or path.")]
Since = Annotated[str | None, _option("TIME", "From then on, like 2026-03-01T06:00, in the camera's time zone.")]
Until = Annotated[str | None, _option("TIME", "Up to then.")]
Region = Annotated[str | None, _option("NAME", "Only events that touched this watched region.")]
MinArea = Annotated[float | None, _option("PIXELS", "Only objects that reach this area in the source. Default: 0.")]
MinDuration = Annotated[float | None, _option("SECONDS", "Only events that last this long. Default: 0.")]
Gap = Annotated[float | None, _option("SECONDS", "The calm that ends an event. Default: 2.")]
MinTravel = Annotated[
    float | None, _option("SIZES", "How far a small object must get, in its own sizes; 0 keeps all. Default: 1.5.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


def open_catalog(store: str) -> Catalog:
    return Catalog(root.Store.open(store))


def rules(**given: float | None) -> Rules:
    return Rules(**{name: value for name, value in given.items() if value is not None})


def local_path(text: str) -> Path:
    if "://" in text:
        raise typer.BadParameter("it must be a local path")
    return Path(text).expanduser()
