import subprocess
import sys

import pytest


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-c", "from dynbg_batch.cli import main; main()", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"av", "dask", "numba", "numpy", "pandas", "zarr"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rnu"], "'run'"),
        (["run", "a.mp4", "--ouy", "x.zarr"], "--out"),
        (["run", "a.mp4"], "name the store"),
        (["run", "a.mp4", "--out", "x.zarr", "--model", "slik"], "did you mean 'silk'"),
        (["run", "a.mp4", "--out", "x.zarr", "--set", "sensitivty=1"], "did you mean 'sensitivity'"),
        (["run", "a.mp4", "--out", "x.zarr", "--workers", "many"], "--workers"),
        (["run", "[bold]:smile:[/x].toml"], "[bold]:smile:[/x].toml: No such file"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(arguments, message, dynbg, tmp_path):
    result = dynbg(*arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not any(tmp_path.iterdir())
