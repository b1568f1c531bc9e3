"""The `dynbg` command. Each subcommand is a module whose heavy imports are lazy."""

import io
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from dynbg_batch.cli import demo, evaluate, events, export, report, run, status
from dynbg_batch.cli.console import plain_errors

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
app.command()(events.events)
app.add_typer(export.app, name="export")
app.command()(report.report)
app.command()(evaluate.evaluate)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"dynbg {version('dynbg_batch')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Find what moves in fixed-camera video whose background moves too."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not fit the terminal's encoding
    with plain_errors():
        app()
