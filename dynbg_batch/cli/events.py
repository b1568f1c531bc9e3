"""`dynbg events`"""

import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
lazy import numpy as np
lazy import pandas as pd
lazy from rich.cells import cell_len

from dynbg_batch.cli import options
from dynbg_batch.cli.console import errors
from dynbg_batch.units import count_text, printable, time_text
lazy from dynbg_batch.analysis.events import find_events
lazy from dynbg_batch.analysis.outputs import check_free, drafting


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    parquet = "parquet"


def events(
    store: options.Store,
    camera: options.Camera = None,
    video: options.Video = None,
    since: options.Since = None,
    until: options.Until = None,
    region: options.Region = None,
    min_area: options.MinArea = None,
    min_duration: options.MinDuration = None,
    gap: options.Gap = None,
    min_travel: options.MinTravel = None,
    format: Annotated[
        Format | None, typer.Option(help="Default: by the ending of --out, or else a table.", case_sensitive=False)
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", parser=options.local_path, help="Write to a file.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """List when and where something happened."""
    format = Format.json if as_json else format or _format_of(out)
    if format is Format.parquet and out is None and sys.stdout.isatty():
        raise ValueError("Parquet is not text: name a file with --out")
    catalog = options.open_catalog(store)
    rules = options.rules(min_area=min_area, min_duration=min_duration, gap=gap, min_travel=min_travel)
    check_free([out] if out else [], overwrite, catalog)
    found = find_events(catalog, rules, video, camera, since, until, region)
    if out:
        with drafting(out) as draft:
            draft.write_bytes(_encoded(found, format))
        errors.print(printable(f"Wrote {count_text(len(found), 'event')} to {out}"))
    elif format is Format.table:
        typer.echo("\n".join(_table_lines(found)))
    else:
        typer.echo(_encoded(found, format), nl=False)


def _format_of(out: Path | None) -> Format:
    ending = out.suffix.lower().removeprefix(".") if out else "txt"
    if ending not in ("txt", *Format):
        raise ValueError(f"{out} does not end in .csv, .json, .parquet or .txt: give a --format")
    return Format.table if ending == "txt" else Format(ending)


def _encoded(events: pd.DataFrame, format: Format) -> bytes:
    if format is Format.table:
        return "".join(f"{line}\n" for line in _table_lines(events)).encode()
    if format is Format.parquet:
        return events.to_parquet(index=False)
    times = {name: events[name].to_numpy("datetime64[us]") for name in ("start", "end", "peak")}
    events = events.assign(**{name: np.datetime_as_string(time, timezone="UTC") for name, time in times.items()})
    if format is Format.json:
        return f"{events.to_json(orient='records', double_precision=6)}\n".encode()
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    texts = events.select_dtypes("str").items()
    inert = {name: column.str.replace(r"^(\s*[=+\-@]|[\t\r])", r"'\1", regex=True) for name, column in texts}
    return events.assign(**inert).round(6).to_csv(index=False, lineterminator="\r\n").encode()


def _table_lines(events: pd.DataFrame) -> Iterator[str]:
    """Rich's tables take a minute for 100,000 rows."""
    if events.empty:
        yield "No events."
        return

    def names(column: pd.Series, shown: type[Path] | None = None) -> list[str]:
        texts = {name: printable(shown(name).name if shown else name) for name in column.unique()}
        return [texts[name] for name in column.tolist()]

    local = [start.dt.tz_convert(zone).dt.tz_localize(None) for zone, start in events.groupby("timezone")["start"]]
    starts = pd.concat(local).sort_index().dt.floor("s").to_numpy().astype("datetime64[s]").astype(str).tolist()
    zones = events["timezone"].unique()
    columns = {
        f"start ({zones[0]})" if len(zones) == 1 else "start": [start.replace("T", " ") for start in starts],
        "zone": events["timezone"].tolist() if len(zones) > 1 else [],
        "length": [time_text(seconds) for seconds in events["duration"].tolist()],
        "camera": names(events["camera"].fillna("")),
        "file": names(events["path"], Path),
        "from second": [f"{seconds:.1f}" for seconds in events["start_s"].tolist()],
        "area": [f"{area:,}" for area in events["area"].tolist()],
        "regions": names(events["regions"]),
        "id": events["id"].tolist(),
    }
    padded = []
    for heading, cells in columns.items():
        if any(cells):
            widths = [len(cell) if cell.isascii() else cell_len(cell) for cell in [heading, *cells]]
            widest, numeric = max(widths), heading in ("length", "from second", "area")
            pad = str.rjust if numeric else str.ljust
            padded.append([pad(c, widest + len(c) - width) for c, width in zip([heading, *cells], widths, strict=True)])
    yield from ("  ".join(row).rstrip() for row in zip(*padded, strict=True))
    yield count_text(len(events), "event")
