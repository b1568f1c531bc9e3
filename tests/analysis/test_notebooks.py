"""Each notebook runs on the data that it makes, and on a store that it is pointed at."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXPLORE, TUNE, INSIDE = NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.fixture
def figures(client, tmp_path, monkeypatch):
    """How many a notebook draws, with `settings` typed after its own, and `check` run at its end."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    # Starting a cluster for each of the notebooks' jobs would take longer than the jobs do.
    on_our_cluster = (
        "import dynbg_batch, functools; "
        f"dynbg_batch.run = functools.partial(dynbg_batch.run, scheduler={client.scheduler.address!r})"
    )

    def figures(path, settings="", check="", own_cluster=False):
        notebook = nbformat.read(path, as_version=4)
        next(cell for cell in notebook.cells if cell.cell_type == "code").source += f"\n{settings}"
        notebook.cells.insert(0, nbformat.v4.new_code_cell("" if own_cluster else on_our_cluster))
        notebook.cells.append(nbformat.v4.new_code_cell(check))
        NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
        nbformat.write(notebook, tmp_path / path.name)  # to look at
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    return figures


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_no_output_is_committed(path):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)


def test_exploring_finds_the_boats_around_noon_with_a_cluster_of_its_own(figures):
    assert figures(EXPLORE, own_cluster=True, check="assert len(events) > 15 and active.mean().idxmax() == 12") == 3


def test_tuning_loses_the_flag_and_keeps_both_boats(figures):
    check = "assert first.events.top.min() < 10 and tuned.events.start_s.round().tolist() == [4, 18]"
    assert figures(TUNE, check=check) == 3


def test_the_wake_takes_a_component(figures):
    assert figures(INSIDE, check="assert 10 <= place['row'] <= 13 and newcomers.isel(place).max() > 0.5") == 6


@pytest.mark.parametrize(("path", "count"), [(EXPLORE, 3), (TUNE, 3), (INSIDE, 6)], ids=["explore", "tune", "inside"])
def test_a_notebook_takes_a_users_store(figures, path, count, night):
    settings = f"STORE = MIXTURE_STORE = {str(night.store)!r}; CAMERA = {night.camera!r}"
    assert figures(path, settings) == count
