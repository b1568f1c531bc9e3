import os
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import dynbg_batch
from dynbg_batch.video.scenes import Boat, Scene


@pytest.fixture(scope="package")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def store(tmp_path):
    return tmp_path / "out.zarr"


@pytest.fixture
def run(client, store):
    def run(inputs, out=store, **options):
        return dynbg_batch.run(inputs, out, client=client, progress=False, **options)

    return run


@pytest.fixture(scope="package")
def long_scene():
    """Several times what the detector looks ahead."""
    boats = tuple(Boat(enters=start, leaves=start + 120, length=0.3) for start in (200, 550, 900))
    return Scene(frames=1050, shape=(64, 96), boats=boats)


@pytest.fixture(scope="package")
def long_clip(long_scene, tmp_path_factory):
    return long_scene.write(tmp_path_factory.mktemp("long") / "long.mp4", options={"g": "25"})


@pytest.fixture(scope="package")
def thirds(long_scene, tmp_path_factory):
    """The bytes of the long scene as three files of 14 seconds."""
    folder, options = tmp_path_factory.mktemp("thirds"), {"g": "25"}
    return [long_scene.write(folder / f"{n}.mp4", n, n + 350, options=options).read_bytes() for n in (0, 350, 700)]


@pytest.fixture
def record(tmp_path):
    """Puts a file in the camera's folder, as a recorder did some seconds ago."""

    def record(name, content, age=86400):
        path = record.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (time.time() - age,) * 2)
        return path

    record.folder = tmp_path / "pier"
    return record


@pytest.fixture(scope="package")
def masks():
    """The finished masks in a store, by file name."""

    def masks(store):
        archive = dynbg_batch.open_archive(store)
        paths = archive.videos.query("frames > 0")["path"]
        return {Path(path).name: archive.video(video)["mask"].to_numpy() for video, path in paths.items()}

    return masks


@pytest.fixture(scope="package")
def undisturbed(client, long_clip, masks, tmp_path_factory):
    """The long clip's masks from an ordinary run."""
    store = tmp_path_factory.mktemp("undisturbed") / "out.zarr"
    dynbg_batch.run(long_clip, store, client=client, progress=False)
    found = masks(store)["long.mp4"]
    assert np.count_nonzero(found.any(axis=(1, 2))) > 100
    return found
