import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import dynbg_batch
from dynbg_batch.video.scenes import Boat, Scene


class Night(NamedTuple):
    scene: Scene
    camera: str
    recordings: Path
    store: Path


@pytest.fixture(scope="session")
def night(client, tmp_path_factory):
    """A job that tests share, and so must not change. It is analysed at half size, in Oslo's time.

    Three files of 12 s follow each other. One boat passes as the second begins, and one at midnight as the third does.
    Ten minutes later comes a file of water alone, and before it an empty one.
    """
    folder, camera = tmp_path_factory.mktemp("night"), '=pier <img src="x"> </script> & $x$'
    boats = Boat(250, 350, waterline=0.9, length=0.25), Boat(550, 650, waterline=0.55, length=0.2, leftward=True)
    scene, recordings = Scene(1000, (160, 256), boats=boats), folder / "recordings"
    names = "20260301_235936", "20260301_235948", "20260302_000000", "20260302_001000"
    for number, name in enumerate(names):
        scene.write(recordings / f"@<b>{name}.mp4", 300 * number, 300 * (number + 1), options={"g": "25"})
    (recordings / "@<b>20260302_000500.mp4").touch()
    regions = [
        {"name": "far <i>", "polygon": [[0, 0], [256, 0], [256, 100], [0, 100]]},
        {"name": "+near", "polygon": [[0, 100], [256, 100], [256, 160], [0, 160]]},
    ]
    options = {"camera": camera, "timezone": "Europe/Oslo", "scale": 2, "regions": regions, "snapshot_seconds": 8}
    dynbg_batch.run(recordings, folder / "results.zarr", client=client, progress=False, **options)
    return Night(scene, camera, recordings, folder / "results.zarr")


@pytest.fixture
def archive(night):
    return dynbg_batch.open_archive(night.store)


@pytest.fixture
def own_job(client, clip, tmp_path):
    """A recording that a test may delete, and its store."""
    source = Path(shutil.copy(clip, tmp_path))
    dynbg_batch.run(source, tmp_path / "own.zarr", client=client, progress=False)
    return source, tmp_path / "own.zarr"
