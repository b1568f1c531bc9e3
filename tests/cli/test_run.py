"""One run of the command over a folder of awkward recordings, and one over a job file."""

import os
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dynbg_batch import open_archive
from dynbg_batch.analysis.evaluation import compare
from dynbg_batch.video.write import write_video
from tests.video.footage import COUNT, ENCODINGS, encode, overwrite, packet_places, pictures

ODD_NAMES = ["-dash.mp4", "[red] #1 %d.MP4", "港 é.mp4", os.fsdecode(b"latin-\xe9.mp4")]


@pytest.fixture(scope="module")
def awkward(dynbg, scene, tmp_path_factory):
    """The command's result, the archive, and its videos by file name."""
    folder = tmp_path_factory.mktemp("awkward")
    for name in ENCODINGS:
        encode(folder, name)
    for count, name in enumerate(ODD_NAMES, 1):
        write_video(folder / "plain.mp4", pictures()[:count]).rename(folder / name)
    (folder / "stills").mkdir()
    for index, picture in enumerate(pictures()[:12]):
        Image.fromarray(picture).save(folder / "stills" / f"{index}.png")
    thermal = (7000 + np.array(list(scene.pictures()))[..., 0] // np.uint16(4) + 100 * scene.truths()).astype(np.uint16)
    write_video(folder / "thermal.mkv", thermal, codec="ffv1", pix_fmt="gray16le")

    (folder / "notes.txt").write_text("no video")
    (folder / "empty.mp4").touch()
    (folder / "cut.ts").write_bytes((folder / "h264.ts").read_bytes()[:-5000])
    spoiled = scene.write(folder / "spoiled.mp4", options={"g": "25", "sc_threshold": "0"})
    position, size = packet_places(spoiled)[25]
    overwrite(spoiled, position + size // 3, bytes(size // 3))

    result = dynbg("run", ".", "gone.mp4", "--out", "results.zarr", cwd=folder)
    assert result.returncode == 3, result.stderr
    archive = open_archive(folder / "results.zarr")
    videos = archive.videos.reset_index(names="video")
    return result, archive, videos.set_index(videos["path"].map(lambda path: Path(path).name))


def test_every_readable_frame_gets_a_mask(awkward):
    _, archive, videos = awkward
    expected = dict.fromkeys(ENCODINGS, COUNT) | {"stills": 12, "thermal.mkv": 100}
    expected |= {name: count for count, name in enumerate(ODD_NAMES[:3], 1)}
    for name, count in expected.items():
        dataset = archive.video(videos.video[name])
        assert (name, videos.status[name], dataset["mask"].shape) == (name, "done", (count, 96, 128))
        np.testing.assert_allclose(dataset["seconds"], np.arange(count) / 25, atol=1e-3)
    assert set(videos.index[videos.rate_assumed.astype(bool)]) == {
        "raw.h264",
        "open-groups.h264",
        "raw.mjpeg",
        "stills",
    }
    assert videos.frames[r"latin-\xe9.mp4"] == 4


def test_bad_files_are_named_with_their_cause(awkward):
    result, _, videos = awkward
    expected = {"empty.mp4": "empty", "gone.mp4": "No such file", "cut.ts": "cut short", "spoiled.mp4": "bad data"}
    assert set(videos.index[videos.status != "done"]) <= expected.keys()
    for name, cause in expected.items():
        assert any(name in line and cause in line for line in result.stdout.splitlines())
    assert videos.status[["empty.mp4", "cut.ts", "spoiled.mp4"]].tolist() == ["failed", "damaged", "damaged"]
    assert "Traceback" not in result.stderr


def test_spoiled_frames_raise_no_detection_and_the_rest_still_do(awkward, scene):
    _, archive, videos = awkward
    dataset = archive.video(videos.video["spoiled.mp4"]).compute()
    np.testing.assert_array_equal(np.flatnonzero(dataset["quality"] == 1), np.arange(25, 50))
    assert not dataset["mask"][25:50].any()
    assert compare(dataset["mask"].values[50:], scene.truths()[50:]).f_measure > 0.7


def test_an_object_within_one_8_bit_step_of_16_bit_grey_is_found(awkward, scene):
    _, archive, videos = awkward
    assert compare(archive.video(videos.video["thermal.mkv"])["mask"].values, scene.truths()).f_measure > 0.6


def test_a_job_file_dates_its_recordings_in_the_cameras_zone(dynbg, scene, tmp_path):
    names = ["20261024_235959.mp4", "20261025_023000.mp4", "20261025_023000_1.mp4", "20261026_000000.mp4"]
    for index, name in enumerate(names):
        scene.write(tmp_path / "pier" / name, 10 * index, 10 * index + 50)
    for name, hour in zip(names[1:3], (0, 1), strict=True):  # the hour that comes twice
        os.utime(tmp_path / "pier" / name, (0, datetime(2026, 10, 25, hour, 30, 2, tzinfo=UTC).timestamp()))
    job = "out = 'results.zarr'\n[cameras.pier]\nsources = ['pier']\ntimezone = 'Europe/Oslo'\n"
    (tmp_path / "job.toml").write_text(job, encoding="utf-8-sig", newline="\r\n")

    assert dynbg("run", tmp_path / "job.toml", "--dry-run").returncode == 0
    assert not (tmp_path / "results.zarr").exists()
    result = dynbg("run", tmp_path / "job.toml", "--until", "2026-10-26")
    assert result.returncode == 0, result.stderr
    assert "Europe/Oslo" in result.stdout
    videos = open_archive(tmp_path / "results.zarr").videos.sort_values("start")
    assert [f"{start:%d %H:%M:%S}" for start in videos.start] == ["24 21:59:59", "25 00:30:00", "25 01:30:00"]
    assert videos.stretch.nunique() == 2
    assert set(videos.start_basis) == {"name"}


def test_only_a_store_is_written_to(dynbg, clip, tmp_path):
    (tmp_path / "letter.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "letter.txt", clip):
        result = dynbg("run", clip, "--out", out)
        assert (result.returncode, str(out) in result.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
