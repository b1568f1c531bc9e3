import glob
import io
import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

import dynbg_batch
from dynbg_batch import JobError, open_archive
from dynbg_batch.models.detector import Detector
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.settings import Settings
from dynbg_batch.video.decode import Decoding
from dynbg_batch.video.scan import scan
from dynbg_batch.video.scenes import Boat, Scene


def decoded(path):
    scanned = scan(str(path))
    decoding = Decoding(scanned.span(0, scanned.frames), scanned.info.shape)
    (frames,) = decoding.batches(scanned.frames)
    return frames, decoding


def only(store):
    archive = open_archive(store)
    (video,) = archive.videos.index
    return archive, video


def test_masks_are_those_of_a_plain_loop(long_clip, undisturbed):
    frames, decoding = decoded(long_clip)
    shape, count = frames.luma.shape[1:], len(frames.luma)
    detector = Detector(Layout(Settings(), shape, shape))
    _, conditions = detector.survey(None, detector.thumbnails(frames), decoding.seconds, decoding.damaged)
    model = detector.tile_model(detector.layout.tiles(1024)[0], None)
    scores = model.advance(conditions, lambda index: frames.between(index, count), count)

    np.testing.assert_array_equal(undisturbed, detector.detect(scores, conditions).mask)


@pytest.fixture(scope="module")
def wide(client, tmp_path_factory):
    """A clip that tiles of 256 cut in two, and its results with one worker."""
    folder = tmp_path_factory.mktemp("wide")
    scene = Scene(frames=380, shape=(70, 270), boats=(Boat(enters=150, leaves=375, length=0.15),))
    clip = scene.write(folder / "wide.mp4", options={"g": "10"})
    dynbg_batch.run(clip, folder / "out.zarr", workers=1, progress=False, keep_score=True, snapshot_seconds=5)
    return clip, *only(folder / "out.zarr")


@settings(max_examples=1, deadline=None, derandomize=True)
@given(tile=st.integers(64, 300), segment_frames=st.integers(10, 400))
@example(tile=64, segment_frames=200)
@example(tile=256, segment_frames=33)
def test_results_do_not_depend_on_tiles_segments_or_workers(client, wide, tmp_path_factory, tile, segment_frames):
    clip, expected, video = wide
    store = tmp_path_factory.mktemp("tiled") / "out.zarr"
    options = {"tile": tile, "segment_frames": segment_frames, "keep_score": True, "snapshot_seconds": 5}
    dynbg_batch.run(clip, store, client=client, progress=False, **options)

    archive = open_archive(store)
    assert archive.video(video)["mask"].any()
    xr.testing.assert_identical(archive.video(video), expected.video(video))
    xr.testing.assert_identical(archive.snapshots(video), expected.snapshots(video))
    assert archive.snapshots(video)["seconds"].values.tolist() == [5, 10, 15]
    assert archive.objects(video).equals(expected.objects(video))


def test_xarray_alone_reads_a_stretch(run, store, clip):
    run(clip, keep_frames=True, tile=64, segment_frames=50, sensitivity=0.6)
    archive, video = only(store)
    frames, decoding = decoded(clip)

    for consolidated in (True, False):
        plain = xr.open_zarr(store / archive.videos.loc[video, "group"], consolidated=consolidated).load()
        assert plain["mask"].dtype == bool
        np.testing.assert_array_equal(plain["mask"], archive.video(video)["mask"])
        np.testing.assert_array_equal(plain["time"], archive.video(video)["time"])
        np.testing.assert_array_equal(plain["seconds"], decoding.seconds)
        np.testing.assert_array_equal(plain["luma"], frames.luma)
        np.testing.assert_array_equal(plain["chroma"], frames.chroma)
    assert plain.attrs["settings"]["sensitivity"] == 0.6
    assert plain.attrs["videos"][0]["path"] == str(clip)
    assert list(zarr.open_group(store, mode="r")["videos"].group_keys()) == [video]


def test_summaries_agree_with_the_masks(run, store, long_clip):
    run(long_clip, segment_frames=300)
    archive, video = only(store)
    dataset, (part,), objects = archive.video(video).load(), archive.parts(video), archive.objects(video)
    mask = dataset["mask"].values

    np.testing.assert_array_equal(dataset["area"], mask.sum(axis=(1, 2)))
    np.testing.assert_array_equal(dataset["objects"], np.bincount(objects["frame"], minlength=len(mask)))
    assert len(part.read("heat")) > 1
    for heat, (first, stop) in zip(part.read("heat"), part.read("heat_rows"), strict=True):
        np.testing.assert_array_equal(heat, mask[first:stop].reshape(-1, 8, 8, 12, 8).sum(axis=(0, 2, 4)))

    pictures = part.pictures()
    assert pictures.query("scene")["frame"].tolist() == [0]
    assert set(pictures.query("~scene")["seconds"] // 4) == set(objects["seconds"] // 4)
    last = pictures.iloc[-1]
    grey = np.asarray(Image.open(io.BytesIO(part.picture(last["offset"], last["size"]))).convert("L"))
    assert np.corrcoef(grey.ravel(), decoded(long_clip)[0].luma[last["frame"]].ravel())[0, 1] > 0.95


def test_ignored_tiles_are_empty_and_the_regions_are_kept(run, store, clip, tmp_path):
    left = np.zeros((96, 128), bool)
    left[:, :64] = True
    Image.fromarray(left).save(tmp_path / "left.png")
    regions = [{"name": "quay", "kind": "ignore", "image": str(tmp_path / "left.png")}]
    run(clip, regions=regions, tile=32, keep_frames=True)

    archive, video = only(store)
    seen, (part,) = archive.video(video)["mask"].any("time").values, archive.parts(video)
    assert seen[~left].any() and not seen[left].any()
    assert part.edition.regions == ["quay"]
    np.testing.assert_array_equal(part.read("regions"), [left])
    np.testing.assert_array_equal(part.read("luma"), decoded(clip)[0].luma)

    Image.fromarray(~left).save(tmp_path / "left.png")
    with pytest.raises(JobError, match="regions"):
        run(clip, regions=regions)


def test_a_region_outside_the_picture_is_refused_before_any_work(run, store, clip):
    with pytest.raises(JobError, match=r"harbour\.mp4.*outside"):
        run(clip, regions=[{"polygon": [(500, 500), (600, 500), (600, 600)]}])
    assert open_archive(store).videos.empty


def test_bad_files_are_named_and_the_others_finish(run, store, record, clip, scene, tmp_path):
    whole = scene.write(tmp_path / "whole.mkv", options={"g": "25"}).read_bytes()
    record("good.mp4", clip.read_bytes())
    record("empty.mp4", b"")
    record("text.mp4", b"not a video" * 100)
    record("cut.mkv", whole[: len(whole) * 2 // 3])
    scene.write(record.folder / "one.mp4", 0, 1)

    summary = run([record.folder, tmp_path / "missing.mp4"])

    videos = open_archive(store).videos
    videos = videos.set_index(videos["path"].map(lambda path: Path(path).stem))
    failed = dict.fromkeys(["empty", "text", "missing"], "failed")
    assert videos["status"].to_dict() == {"good": "done", "one": "done", "cut": "damaged", **failed}
    assert (videos.loc["good", "frames"], videos.loc["one", "frames"]) == (100, 1)
    assert 25 < videos.loc["cut", "frames"] < 100
    assert summary.exit_status == 3
    for path, message in videos.query("status != 'done'")[["path", "message"]].values:
        assert message and f"{path}: {message}" in str(summary)

    again = run(record.folder)
    assert (again.frames, again.exit_status) == (0, 3)
    assert "missing" not in "".join(open_archive(store).videos["path"])


@pytest.mark.parametrize("kind", ["file", "folder", "zarr"])
def test_out_never_overwrites_anything_else(run, store, clip, kind):
    if kind == "zarr":
        zarr.create_array(store, shape=(1,), dtype="u1")
    else:
        (precious := store if kind == "file" else store / "notes.txt").parent.mkdir(exist_ok=True)
        precious.write_text("precious")
    before = {path: path.stat().st_mtime_ns for path in store.parent.rglob("*")}

    with pytest.raises(JobError, match="not a dynbg_batch store"):
        run(clip)
    assert {path: path.stat().st_mtime_ns for path in store.parent.rglob("*")} == before


def test_a_later_format_is_refused(run, store, clip):
    store.mkdir()
    (store / "zarr.json").write_text(json.dumps({"attributes": {"dynbg_batch_format": 2}}))
    with pytest.raises(ValueError, match="upgrade"):
        open_archive(store)


def test_odd_names_stay_text(run, record, clip, tmp_path, masks):
    names = ["-[a]%d#1.MP4", "港 ?*.mp4", "\x1b[31m.mp4"]
    for name in names:
        record(name, clip.read_bytes())
    store = tmp_path / "a [b] %20#é.zarr"

    run(record.folder, store, camera="../../Pier/1")

    assert sorted(masks(store)) == sorted(names)
    assert open_archive(store).camera("../../Pier/1").sizes["time"] == 300
    assert sorted(path.name for path in tmp_path.iterdir()) == [store.name, "pier"]


def test_scratch_is_a_bounded_window(run, long_clip, tmp_path):
    scratch, most = tmp_path / "scratch", 0
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run, long_clip, scratch=scratch, segment_frames=50, tile=96)
        while not job.done():
            most = max(most, len(glob.glob(f"{scratch}/*/*/segment-*")))  # noqa: PTH207
            time.sleep(0.02)
    assert job.result().frames == 1050
    assert 0 < most <= 12  # of 21
    assert not list(scratch.iterdir())


def test_the_scheduler_keeps_nothing_for_each_task(run, client, clip):
    def remembered(dask_scheduler):
        return sum(len(span.groups) for span in dask_scheduler.extensions["spans"].spans.values())

    before = client.run_on_scheduler(remembered)
    run(clip, tile=64, segment_frames=25)  # 30 tasks of six kinds
    assert client.run_on_scheduler(remembered) - before == 6


def test_a_dry_run_tells_the_work_and_writes_nothing(run, store, clip, long_clip):
    estimate = run([clip, long_clip], dry_run=True)
    assert not store.exists()
    assert "2 videos, 1,150 frames" in str(estimate)

    run(clip)
    assert "1 video, 1,050 frames" in str(run([clip, long_clip], dry_run=True))


def test_a_script_needs_no_main_guard_and_prints_plain_progress(clip, store, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, dynbg_batch\nprint(dynbg_batch.run(*sys.argv[1:], workers=1, timezone='Europe/Oslo'))"
    )
    done = subprocess.run([sys.executable, script, clip, store], capture_output=True, text=True, timeout=300)

    assert done.stdout.count("Processed 1 video, 100 frames") == 1
    assert "Europe/Oslo" in done.stdout
    assert "http://127.0.0.1:" in done.stderr
    assert "frames/s" in done.stderr and "left" in done.stderr
    assert "\x1b" not in done.stderr and "Traceback" not in done.stderr


def test_the_index_is_rebuilt_from_the_records(run, store, clip):
    run(clip)
    run(clip, camera="pier")
    before = open_archive(store).videos
    shutil.rmtree(store / "index")

    assert open_archive(store).videos.equals(before)
    assert run(clip).frames == 0
    assert (store / "index/complete").exists()
    assert open_archive(store).videos.equals(before)
