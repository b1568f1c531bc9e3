"""The `dynbg` command. Each subcommand is a module that imports what it needs only when it runs."""

import io
import logging
import os
import sys
from typing import Annotated, NoReturn

import typer

from dynbg_batch.cli import demo, run, status
from dynbg_batch.cli.console import errors
from dynbg_batch.video.files import VideoError

FAILED, WRONG_USAGE = 1, 2

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 all done; 1 the job failed; 2 wrong usage; 3 finished, with damaged or failed videos.",
)
app.command()(run.run)
app.command()(demo.demo)
app.command()(status.status)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"dynbg {version('dynbg_batch')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Find what moves in fixed-camera video whose background moves too."""


def main() -> None:
    """Run the command line. Set DYNBG_TRACEBACK=1 to see where an error arose."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not fit the terminal's encoding
    try:
        app()
    except ValueError as error:
        _stop(error, WRONG_USAGE)
    except (OSError, RuntimeError, MemoryError, VideoError) as error:
        _stop(error, FAILED)


def _stop(error: Exception, status: int) -> NoReturn:
    if os.environ.get("DYNBG_TRACEBACK"):
        logging.exception(error)
    named = isinstance(error, OSError) and error.filename
    message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else str(error)
    errors.print(f"Error: {message or type(error).__name__}")
    sys.exit(status)
