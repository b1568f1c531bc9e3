"""Results outlive their sources, so every release must open the stores of those before it.

The samples were made by make_sample.py and are never made again. If a test here fails, mend the code, or begin a new
format beside the old.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xarray as xr

import dynbg_batch
from dynbg_batch import open_archive
from dynbg_batch.analysis.status import status
from dynbg_batch.store import index
from dynbg_batch.store.schema import FORMAT, VARIABLES, attributes

CAMERA = "Pier 1"


@pytest.fixture(params=range(1, FORMAT + 1))
def store(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.tar.xz"), tmp_path)
    return tmp_path / "results.zarr"


def assert_as_written(dataset, store):
    with np.load(store.with_name("expected.npz")) as expected:
        assert expected["mask"].any()
        for name, values in expected.items():
            np.testing.assert_array_equal(dataset[name], values)


@pytest.mark.parametrize("indexed", [True, False])
def test_an_archive_shows_what_was_written(store, indexed):
    if not indexed:
        shutil.rmtree(store / "index")
    archive = open_archive(store)
    videos, camera = archive.videos[archive.videos["camera"] == CAMERA], archive.camera(CAMERA)

    assert videos[["status", "frames"]].values.tolist() == [["failed", 0], ["done", 50], ["done", 50]]
    assert videos["start"].iloc[1] == pd.Timestamp("2026-03-01T05:00Z")
    assert_as_written(camera, store)
    assert len(archive.objects(camera=CAMERA)) == camera["objects"].sum()
    assert archive.snapshots(camera=CAMERA).load().sizes["time"] == 1
    assert archive.video("alone.mp4")["luma"].values.shape == (2, 48, 64)
    assert archive.events["camera"].tolist() == [CAMERA]
    assert status(archive.store)["videos"] == {"done": 3, "damaged": 0, "failed": 1, "pending": 0}


def test_xarray_alone_opens_it(store):
    (group,) = store.glob("cameras/*/2026-03-01/1")
    assert_as_written(xr.open_zarr(group), store)


def test_a_job_adds_to_it_and_keeps_what_it_held(store, client, clip, tmp_path):
    late = shutil.copy(clip, tmp_path / "20260301_080000.mp4")
    options = {"camera": CAMERA, "timezone": "Europe/Oslo", "keep_old": True}
    assert dynbg_batch.run(late, store, client=client, progress=False, **options).frames == 100

    archive = open_archive(store)
    assert archive.videos["frames"].sum() == 202
    assert_as_written(archive.camera(CAMERA, end="2026-03-01T07:00"), store)


@pytest.mark.parametrize("store", [FORMAT], indirect=True)
def test_what_is_written_today_has_the_same_form(store):
    """Or this release would store something else under the format's number."""
    described = {path.parent.name: json.loads(path.read_text()) for path in store.glob("**/1/*/zarr.json")}
    for name, variable in VARIABLES.items():
        if stored := described.pop(name, None):  # a format may gain variables
            today = variable.layout(tuple(stored["shape"][1:])).metadata(attributes(name))
            for key in ("data_type", "dimension_names", "chunk_key_encoding", "fill_value"):
                assert json.loads(json.dumps(today[key])) == stored[key]
            assert today["attributes"].get("units") == stored["attributes"].get("units")
    assert all(name.startswith("snapshot_") for name in described)
    for part in store.glob("index/**/*.parquet"):
        assert pq.read_schema(part).equals(index.SCHEMA)


def test_the_docs_name_every_variable():
    text = (Path(__file__).parents[2] / "docs" / "format.md").read_text()
    assert [name for name in VARIABLES if f"`{name}`" not in text] == []


def test_a_flipped_bit_is_noticed(store):
    (shard,) = store.glob("cameras/*/*/1/area/c.0")
    content = bytearray(shard.read_bytes())
    content[40] ^= 1
    shard.write_bytes(content)
    with pytest.raises(OSError, match="area is corrupt"):
        open_archive(store).camera(CAMERA)["area"].load()
