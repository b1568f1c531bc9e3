"""`dynbg export`"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer
lazy from rich.progress import track

from dynbg_batch.cli import options
from dynbg_batch.cli.console import FAILED, console, errors
from dynbg_batch.units import count_text, printable
lazy from dynbg_batch.analysis.catalog import Catalog, Period, check_one_view
lazy from dynbg_batch.analysis.events import events_named, find_events
lazy from dynbg_batch.analysis.export import (
    VIDEO_SUFFIXES,
    Excerpt,
    event_footage,
    excerpts,
    mask_folders,
    mask_paths,
    with_sources,
    write_footage,
    write_masks,
)
lazy from dynbg_batch.analysis.outputs import check_free
lazy from dynbg_batch.analysis.pictures import SourceGone

INCOMPLETE = 3

Folder = Annotated[Path, typer.Option(metavar="FOLDER", parser=options.local_path, help="Where to write.")]
FromSecond = Annotated[float | None, typer.Option("--start-s", metavar="SECONDS", min=0, help="In the --video.")]
ToSecond = Annotated[float | None, typer.Option("--end-s", metavar="SECONDS", min=0, help="In the --video.")]

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Write event clips, an overlay video or masks.")


@app.command()
def clips(
    store: options.Store,
    out: Folder,
    event: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this event. Repeat for more.")] = None,
    camera: options.Camera = None,
    video: options.Video = None,
    since: options.Since = None,
    until: options.Until = None,
    region: options.Region = None,
    min_area: options.MinArea = None,
    min_duration: options.MinDuration = None,
    gap: options.Gap = None,
    min_travel: options.MinTravel = None,
    pad: Annotated[float, typer.Option(metavar="SECONDS", help="Footage before and after each event.")] = 2,
    outlines: Annotated[bool, typer.Option("--outlines", help="Draw a line around what moves.")] = False,
    overwrite: options.Overwrite = False,
    skip_existing: Annotated[bool, typer.Option("--skip-existing", help="Write only the missing clips.")] = False,
) -> None:
    """Write a clip of each event, named by its id, at the source's size."""
    if not 0 <= pad <= 86400:
        raise ValueError(f"--pad must be from 0 to 86400 seconds, not {pad}")
    catalog = options.open_catalog(store)
    rules = options.rules(min_area=min_area, min_duration=min_duration, gap=gap, min_travel=min_travel)
    if event:
        events = events_named(catalog, rules, event, video=video, camera=camera, region=region)
    else:
        events = find_events(catalog, rules, video, camera, since, until, region)
    wanted = {out / f"{row['id']}.mp4": row for row in events.to_dict("records")}
    wanted = {path: row for path, row in wanted.items() if not (skip_existing and path.exists())}
    check_free(wanted, overwrite, catalog)

    written = 0
    for path, row in _counted(list(wanted.items())):
        try:
            write_footage(path, event_footage(catalog, row, pad), outlines)
            written += 1
        except SourceGone as error:
            errors.print(printable(f"No clip of {row['id']}: {error}"))
    console.print(
        printable(f"Wrote {count_text(written, 'clip')} to {out}" if wanted else "There is no clip to write.")
    )
    if written < len(wanted):
        raise typer.Exit(INCOMPLETE if written else FAILED)


@app.command()
def overlay(
    store: options.Store,
    out: Annotated[Path, typer.Option(metavar="FILE", parser=options.local_path, help="An .mp4, .mkv or .mov file.")],
    camera: options.Camera = None,
    video: options.Video = None,
    since: options.Since = None,
    until: options.Until = None,
    start_s: FromSecond = None,
    end_s: ToSecond = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write one video of a period, with the masks drawn on it."""
    if out.suffix.lower() not in VIDEO_SUFFIXES:
        raise ValueError(f"--out needs a file name that ends in one of {', '.join(VIDEO_SUFFIXES)}, not {out}")
    catalog = options.open_catalog(store)
    check_free([out], overwrite, catalog)
    footage, gone = with_sources(_footage(catalog, video, camera, since, until, start_s, end_s, joined=True))
    for error in gone.values():
        errors.print(printable(f"Left out: {error}" if footage else f"Error: {error}"))
    if footage:
        write_footage(out, footage, outlines=True, tint=True)
        console.print(printable(f"Wrote {count_text(sum(len(each.frames) for each in footage), 'frame')} to {out}"))
    if gone:
        raise typer.Exit(INCOMPLETE if footage else FAILED)


@app.command()
def masks(
    store: options.Store,
    out: Folder,
    camera: options.Camera = None,
    video: options.Video = None,
    since: options.Since = None,
    until: options.Until = None,
    start_s: FromSecond = None,
    end_s: ToSecond = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write masks as bin000001.png and so on, at the source's size. Several videos get a folder each."""
    catalog = options.open_catalog(store)
    footage = _footage(catalog, video, camera, since, until, start_s, end_s, joined=False)
    folders = list(zip(mask_folders(out, footage), footage, strict=True))
    check_free((path for folder, excerpt in folders for path in mask_paths(folder, excerpt)), overwrite, catalog)
    for folder, excerpt in _counted(folders):
        write_masks(folder, excerpt)
    console.print(printable(f"Wrote {count_text(sum(len(each.frames) for each in footage), 'mask')} to {out}"))
    if unjudged := sum(int((excerpt.read("quality") != 0).sum()) for excerpt in footage):
        errors.print(f"{count_text(unjudged, 'mask')} of those show nothing, as their frames could not be judged.")


def _footage(
    catalog: Catalog,
    video: str | None,
    camera: str | None,
    since: str | None,
    until: str | None,
    start_s: float | None,
    end_s: float | None,
    joined: bool,
) -> list[Excerpt]:
    parts, footage = catalog.parts(video, camera, since, until), []
    if joined:
        check_one_view(parts)
    if (start_s, end_s) != (None, None) and sum(len(part.videos) for part in parts) > 1:
        raise ValueError("--start-s and --end-s are seconds in one file: name it with --video")
    for own in [parts] if joined and parts else [[part] for part in parts]:
        period, zero = Period.between(since, until, own[-1].timezone), Period.spanning(own).since
        first, last = start_s or 0, min(1e12 if end_s is None else end_s, 1e12)
        footage += excerpts(own, period.within(Period(zero + round(first * 1e6), zero + round(last * 1e6) + 1)), joined)
    if not footage:
        raise ValueError("there is no finished footage in this period")
    return footage


def _counted[Item](items: Sequence[Item]) -> Iterable[Item]:
    return track(items, "Writing", console=errors, transient=True, disable=not errors.is_terminal)
