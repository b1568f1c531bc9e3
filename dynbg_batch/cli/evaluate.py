"""`dynbg evaluate`"""

import json
from pathlib import Path
from statistics import mean
from typing import Annotated, Any

import typer
lazy from rich.table import Column, Table
lazy from rich.text import Text

from dynbg_batch.cli import options
from dynbg_batch.cli.console import console, errors
from dynbg_batch.units import printable
lazy from dynbg_batch.analysis.evaluate import evaluate as evaluate_archive
lazy from dynbg_batch.analysis.evaluation_plot import plot_evaluations
lazy from dynbg_batch.analysis.outputs import check_free, drafting

_PLOT_FORMATS = (".png", ".svg", ".pdf")


def evaluate(
    store: options.Store,
    labels: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS",
            help="A CDnet folder, a folder of mask images or an .npz file; or a folder of those, named by video.",
        ),
    ],
    video: options.Video = None,
    numbered_from: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Mask images' names hold frame numbers, and the first frame's is N."),
    ] = None,
    tpr: Annotated[float, typer.Option(metavar="RATE", help="Give the false-positive rate at this recall.")] = 0.9,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the counts and the ROC curve.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the results: .png, .svg or .pdf.")] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Score a store's masks against per-pixel labels."""
    if not 0 < tpr <= 1:
        raise ValueError(f"--tpr must be above 0 and at most 1, not {tpr}")
    if plot and plot.suffix.lower() not in _PLOT_FORMATS:
        raise ValueError(f"--plot needs a file name that ends in one of {', '.join(_PLOT_FORMATS)}, not {plot}")

    archive = options.open_catalog(store)
    check_free([plot] if plot else [], overwrite, archive)
    evaluations = evaluate_archive(archive, labels, video, numbered_from)
    paths, cameras = archive.videos["path"], archive.videos["camera"].dropna()
    rows = [
        {"video": key, "path": paths[key], "camera": cameras.get(key), **found.figures(tpr)}
        for key, found in evaluations.items()
    ]
    names = _short_names(rows)
    if as_json:
        print(json.dumps({"videos": rows, "mean": _means(rows)}))
    else:
        _print_table(names, rows, tpr)
    if video is None and len(paths) > len(rows):
        errors.print(f"Left out, for want of labels: {len(paths) - len(rows)} of the store's {len(paths)} videos.")
    if any(found.histograms is None for found in evaluations.values()):
        errors.print("The ROC curve needs scores: run with --set keep_score=true.")
    if plot:
        with drafting(plot) as draft:
            plot_evaluations(dict(zip(names, evaluations.values(), strict=True))).savefig(draft, dpi=120)


def _short_names(rows: list[dict[str, Any]]) -> list[str]:
    """The shortest that tell the videos apart. CDnet calls every clip's folder of frames `input`."""
    paths = [Path(row["path"]) for row in rows]
    files = ["/".join(path.parts[-2:]) if path.name == "input" else path.name for path in paths]
    choices = (
        files,
        [f"{row['camera']}: {file}" if row["camera"] else file for row, file in zip(rows, files, strict=True)],
        ["/".join(path.parts[-2:]) for path in paths],
        [row["video"] for row in rows],
    )
    return next(names for names in choices if len(set(names)) == len(rows))


def _means(rows: list[dict[str, Any]]) -> dict[str, float | None]:
    """Over the videos for which each figure is defined."""
    names = "precision", "recall", "f_measure", "false_positive_rate", "auc", "fpr_at_tpr"
    defined = {name: [row[name] for row in rows if row[name] is not None] for name in names}
    return {name: mean(values) if values else None for name, values in defined.items()}


def _print_table(names: list[str], rows: list[dict[str, Any]], tpr: float) -> None:
    columns = {"frames": ("frames", "d"), "precision": ("precision", ".4f"), "recall": ("recall", ".4f")}
    columns |= {"f_measure": ("F", ".4f"), "false_positive_rate": ("FPR", ".5f")}
    if any(row["auc"] is not None for row in rows):
        columns |= {"auc": ("AUC", ".4f"), "fpr_at_tpr": (f"FPR at {tpr:g}", ".5f")}
    headings = (Column(heading, justify="right", no_wrap=True) for heading, _ in columns.values())
    table = Table(Column("video", overflow="fold"), *headings, box=None, pad_edge=False)
    for name, row in [*zip(names, rows, strict=True), *([("mean", _means(rows))] if len(rows) > 1 else [])]:
        cells = ("-" if row.get(key) is None else format(row[key], style) for key, (_, style) in columns.items())
        table.add_row(Text(printable(name)), *cells)
    console.print(table)
