import json
import os
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from dynbg_batch import JobError, open_archive
from dynbg_batch.store import tidy

FIRST, SECOND, THIRD = "20260301_060000.mp4", "20260301_060014.mp4", "20260301_060028.mp4"
NEXT_DAY = "20260302_060000.mp4"


@pytest.fixture
def night(run, record):
    return lambda **options: run(record.folder, camera="pier", **options)


@pytest.fixture
def short(clip):
    return clip.read_bytes()


def f_measure(mask, truth):
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())


def stored_files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_a_model_carries_on_across_files_and_nights(night, record, store, thirds, long_scene, undisturbed):
    record(FIRST, thirds[0], age=0)
    assert night().frames == 350
    record(SECOND, thirds[1])
    record(THIRD, thirds[2], age=0)
    assert night().frames == 700

    camera = open_archive(store).camera("pier")
    truth = long_scene.truths()
    assert f_measure(camera["mask"].values, truth) == pytest.approx(f_measure(undisturbed, truth), abs=0.01)
    assert (np.diff(camera["time"]) == np.timedelta64(40, "ms")).all()

    before = stored_files(store)
    assert night().frames == 0
    assert stored_files(store) == before


def test_a_late_file_redoes_its_own_day(night, run, record, store, thirds, short, masks, tmp_path, monkeypatch):
    for name, content in {FIRST: thirds[0], THIRD: thirds[2], NEXT_DAY: short}.items():
        record(name, content)
    night()
    opened_before, old = open_archive(store).camera("pier", end="2026-03-02"), masks(store)
    other_day = stored_files(store / "cameras/pier/2026-03-02")

    record(SECOND, thirds[1])
    assert night().frames == 1050

    run(record.folder, tmp_path / "at once.zarr", camera="pier")
    np.testing.assert_equal(masks(store), masks(tmp_path / "at once.zarr"))
    assert stored_files(store / "cameras/pier/2026-03-02") == other_day
    np.testing.assert_array_equal(opened_before["mask"], np.concatenate([old[FIRST], old[THIRD]]))

    monkeypatch.setattr(tidy, "GRACE", timedelta(0))
    night()
    assert not (store / "cameras/pier/2026-03-01/1").exists()
    with pytest.raises(FileNotFoundError, match="open the archive again"):
        opened_before["mask"].load()


def test_only_the_last_day_keeps_a_checkpoint(night, record, store, short):
    record(FIRST, short)
    night()
    record(NEXT_DAY, short)
    night()
    assert [path.name for path in (store / "checkpoints/cameras/pier").iterdir()] == ["2026-03-02"]


def test_a_deleted_file_keeps_its_results_when_its_day_is_redone(night, record, store, thirds, masks, monkeypatch):
    first = record(FIRST, thirds[0])
    record(THIRD, thirds[2])
    night()
    old = masks(store)

    first.unlink()
    record(SECOND, thirds[1])
    assert night().exit_status == 0
    monkeypatch.setattr(tidy, "GRACE", timedelta(0))
    night()

    archive = open_archive(store)
    assert archive.videos["status"].tolist() == ["done"] * 3
    np.testing.assert_array_equal(masks(store)[FIRST], old[FIRST])
    np.testing.assert_array_equal(archive.camera("pier")["mask"], np.concatenate(list(masks(store).values())))
    assert len(archive.objects(camera="pier")) == archive.camera("pier")["objects"].sum()


def test_a_deleted_file_that_is_still_named_is_no_fault(run, record, short):
    path = record("a.mp4", short)
    run(path)
    path.unlink()
    assert run(path).exit_status == 0


@pytest.mark.parametrize("camera", ["pier", None])
def test_a_reused_name_keeps_both_recordings(run, record, store, thirds, short, camera):
    run(record("loop.mp4", short, age=5000), camera=camera)
    assert run(record("loop.mp4", thirds[0], age=4000), camera=camera).videos == 1

    archive = open_archive(store)
    assert [archive.video(video).sizes["time"] for video in archive.videos.index] == [100, 350]
    assert run(record.folder, camera=camera).frames == 0


@pytest.mark.parametrize("camera", ["pier", None])
@pytest.mark.parametrize("name", [FIRST, "plain.mp4"])
def test_a_touched_or_moved_file_is_not_new(run, record, store, short, camera, name):
    path = record(name, short)
    run(record.folder, camera=camera)
    before = open_archive(store).videos

    os.utime(path)
    assert run(record.folder, camera=camera).frames == 0
    (record.folder / "old").mkdir()
    moved = path.rename(record.folder / "old" / name)
    assert run(record.folder, camera=camera).frames == 0

    after = open_archive(store).videos
    assert after["path"].tolist() == [str(moved)]
    assert after[["start", "group"]].equals(before[["start", "group"]])


def test_a_copy_is_new_and_so_is_a_copy_under_another_time(run, night, record, store, short):
    first = record(FIRST, short)
    night()
    first.unlink()
    record(NEXT_DAY, short)
    assert night().frames == 100

    run(record("a.mp4", short))
    assert run(record("b.mp4", short)).frames == 100


def test_rotated_names_follow_their_recordings(night, record, store, thirds):
    record("live.mp4", thirds[0], age=5000)
    night()
    (first,) = open_archive(store).videos.index
    (record.folder / "live.mp4").rename(record.folder / "live.1.mp4")
    record("live.mp4", thirds[1], age=4000)

    assert night().frames == 350
    assert open_archive(store).videos.loc[first, "path"].endswith("live.1.mp4")


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_the_newest_file_is_pending_while_it_is_written(night, record, store, scene, short, tmp_path, suffix):
    whole = scene.write(tmp_path / f"whole.{suffix}", options={"g": "25"}).read_bytes()
    record(FIRST, short)
    record(f"20260301_070000.{suffix}", whole[: len(whole) // 376 * 188], age=5)

    assert night().exit_status == 0
    assert open_archive(store).videos["status"].tolist() == ["done", "pending"]

    record(f"20260301_070000.{suffix}", whole, age=0)
    night()
    assert open_archive(store).videos[["status", "frames"]].values.tolist() == [["done", 100]] * 2


def test_an_incomplete_file_is_damaged_once_a_newer_one_is_there(night, record, store, scene, short, tmp_path):
    whole = scene.write(tmp_path / "whole.mkv", options={"g": "25"}).read_bytes()
    record("20260301_050000.mkv", whole[: len(whole) // 2], age=5)
    night()
    record(FIRST, short, age=0)

    assert night().exit_status == 3
    assert open_archive(store).videos["status"].tolist() == ["damaged", "done"]


@pytest.mark.parametrize("camera", ["pier", None])
def test_a_file_that_has_grown_is_redone(run, record, store, scene, tmp_path, camera):
    whole = scene.write(tmp_path / "whole.ts", options={"g": "25"}).read_bytes()
    run(record("live.ts", whole[: len(whole) // 376 * 188], age=5000), camera=camera)
    (video,) = open_archive(store).videos.index

    run(record("live.ts", whole, age=4998), camera=camera)
    videos = open_archive(store).videos
    assert (videos.index.tolist(), videos["status"].tolist(), videos["frames"].tolist()) == ([video], ["done"], [100])


def test_a_file_that_could_not_be_reached_is_tried_again(night, record, store, short, tmp_path):
    record(NEXT_DAY, short)
    (record.folder / FIRST).symlink_to(tmp_path / "unmounted.mp4")
    assert night().exit_status == 3

    (tmp_path / "unmounted.mp4").write_bytes(short)
    assert night().exit_status == 0
    assert open_archive(store).videos["status"].tolist() == ["done", "done"]


def test_days_and_periods_are_in_the_cameras_zone(night, record, store, short):
    for name in ("20260301_235958.mp4", "20260302_003000.mp4", "20260303_003000.mp4"):
        record(name, short)
    assert night(timezone="Asia/Tokyo", since="2026-03-02", until="2026-03-03").videos == 1
    assert night(timezone="Asia/Tokyo", until="2026-03-02").videos == 1

    archive = open_archive(store)
    assert archive.videos["stretch"].tolist() == ["cameras/pier/2026-03-01", "cameras/pier/2026-03-02"]
    assert archive.videos["start"].iloc[1] == pd.Timestamp("2026-03-01T15:30Z")
    assert archive.camera("pier", "2026-03-02", "2026-03-03").sizes["time"] == 50 + 100


def test_fewer_inputs_remove_nothing(run, night, record, store, short):
    record(FIRST, short)
    record(THIRD, short)
    night()
    run(record(SECOND, short), camera="pier")
    assert open_archive(store).videos["frames"].tolist() == [100] * 3


def test_changed_settings_are_refused_until_the_user_chooses(night, record, store, short):
    record(FIRST, short)
    night()
    record(NEXT_DAY, short)
    with pytest.raises(JobError, match=r"sensitivity: 0.5 then, 0.7 now(.|\n)*--keep-old(.|\n)*--redo"):
        night(sensitivity=0.7)

    assert night(sensitivity=0.7, keep_old=True).frames == 100
    assert "1 earlier video kept the results of other settings" in str(night(sensitivity=0.7))
    assert open_archive(store).videos["settings"].nunique() == 2

    assert night(sensitivity=0.7, redo=True).frames == 100
    assert open_archive(store).videos["settings"].nunique() == 1
    assert night(sensitivity=0.7, redo=True, tile=64).frames == 0
    with pytest.raises(JobError, match="dated"):
        night(sensitivity=0.7, redo=True, timezone="Europe/Oslo")


def test_status_shows_gaps_overlaps_and_causes_without_numba_or_dask(night, record, store, thirds, dynbg):
    for name in (FIRST, SECOND, "20260301_060020.mp4", "20260301_070000.mp4"):
        record(name, thirds[0])
    record("20260301_063000.mp4", b"")
    night(timezone="Europe/Oslo")

    status = json.loads(dynbg("status", store, "--json").stdout)
    (camera,) = status["cameras"]
    assert status["videos"] == {"done": 4, "damaged": 0, "failed": 1, "pending": 0}
    assert camera["gaps"] == [
        {"start": "2026-03-01T05:00:34+00:00", "end": "2026-03-01T06:00:00+00:00", "seconds": 3566}
    ]
    assert [overlap["seconds"] for overlap in camera["overlaps"]] == [8]
    assert open_archive(store).camera("pier").indexes["time"].is_monotonic_increasing

    command = [sys.executable, "-X", "importtime", "-c", "from dynbg_batch.cli import main; main()", "status", store]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "gap: 2026-03-01 06:00:34 to 2026-03-01 07:00:00" in shown.stdout
    assert "20260301_063000.mp4: the file is empty" in shown.stdout
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "pyarrow" in imported and not imported & {"numba", "dask", "distributed"}
