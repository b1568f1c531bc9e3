"""`dynbg demo`"""

from pathlib import Path
from typing import Annotated

import typer

from dynbg_batch.cli.console import console


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to put the clip and its results.")] = Path("dynbg-demo"),
) -> None:
    """Make a clip of boats on moving water, find them, and print the score."""
    from dynbg_batch.job import make_job
    from dynbg_batch.pipeline.driver import run_job
    from dynbg_batch.video.scenes import harbour

    clip = harbour().write(folder / "harbour.mp4")
    console.print(str(run_job(make_job(clip, out=folder / "results.zarr"))))
