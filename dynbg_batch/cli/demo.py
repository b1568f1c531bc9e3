"""`dynbg demo`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer
lazy import imageio.v3 as imageio
lazy import numpy as np

from dynbg_batch.cli.console import console, errors
from dynbg_batch.cli.run import run_and_report
lazy from dynbg_batch.analysis.archive import open_archive
lazy from dynbg_batch.analysis.evaluation import compare
lazy from dynbg_batch.job import make_job
lazy from dynbg_batch.video.scenes import harbour


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the clip and its results.")] = Path("dynbg-demo"),
) -> None:
    """Make a clip of boats on moving water, find them, print the score and write a report."""
    scene, clip, store = harbour(frames=500), folder / "harbour_20260301_060000.mp4", folder / "results.zarr"
    if not clip.exists():
        errors.print(f"Making {scene.frames / scene.rate:.0f} seconds of footage: two boats on moving water.")
        scene.write(clip.with_name(f".{clip.name}")).rename(clip)  # so that an interruption leaves no half clip
    if status := run_and_report(make_job(clip, out=store, camera="harbour")):
        raise typer.Exit(status)

    archive = open_archive(store)
    masks = archive.camera("harbour")["mask"].values
    score, shown = compare(masks, scene.truths()), scene.frames * 9 // 20
    _save_side_by_side(folder / "frame-and-mask.png", scene.picture(shown), masks[shown])
    console.print(
        f"\nAgainst the true outlines of the boats: F-measure {score.f_measure:.3f} "
        f"(precision {score.precision:.3f}, recall {score.recall:.3f}).\n\n"
        f"  The clip              {clip}\n"
        f"  A frame and its mask  {folder / 'frame-and-mask.png'}\n"
        f"  The events            dynbg events {shlex.quote(str(store))}\n"
        f"  From Python           dynbg_batch.open_archive({str(store)!r})\n"
        f"  The report            {Path(archive.report(folder / 'report.html')).as_uri()}"
    )


def _save_side_by_side(path: Path, picture: np.ndarray, mask: np.ndarray) -> None:
    imageio.imwrite(path, np.hstack([picture, np.full_like(picture, 255) * mask[..., None]]))
