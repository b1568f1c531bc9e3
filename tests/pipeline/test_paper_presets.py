"""The published models through the whole job."""

import numpy as np
import pytest
from distributed import Client, LocalCluster

import dynbg_batch
from dynbg_batch.analysis.evaluation import compare
from dynbg_batch.video.decode import read_pictures
from dynbg_batch.video.write import write_video


@pytest.fixture(scope="module")
def client():
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=1, threads_per_worker=2, memory_limit="2GB", **addresses)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def run(client, tmp_path):
    def run(video, model, out="out.zarr", options=(), **paper):
        named = {"model": model, "preset": "paper", model: paper, **dict(options)}
        dynbg_batch.run(video, tmp_path / out, client=client, progress=False, **named)
        archive = dynbg_batch.open_archive(tmp_path / out)
        return archive, archive.video(archive.videos.index[0])

    return run


def test_masks_are_the_bare_thresholded_scores_whatever_the_tiles(run, clip, scene):
    paper = {"stride": 3, "variant": "DTM3x", "training_frames": 30}
    _, whole = run(clip, "dtm", options={"keep_score": True}, **paper)
    _, tiled = run(clip, "dtm", "tiled.zarr", {"tile": 32, "segment_frames": 25}, **paper)
    np.testing.assert_array_equal(whole["mask"], tiled["mask"])
    np.testing.assert_array_equal(whole["mask"], whole["score"] >= 128)
    np.testing.assert_array_equal(whole["score"][:, ::3, ::3], whole["score"][:, 2::3, 1::3])
    found = compare(whole["mask"], scene.truths())
    assert found.recall > 0.9 > 0.05 > found.false_positive_rate


def test_a_separate_clip_trains_the_first_model_and_its_snapshot_makes_video(run, scene, tmp_path):
    water, boat = scene.write(tmp_path / "water.mp4", 0, 40), scene.write(tmp_path / "boat.mp4", 55, 75)
    archive, trained = run(boat, "dtm", variant="DT", stride=4, training_clip=water)
    _, untrained = run(boat, "dtm", "untrained.zarr", variant="DT", stride=4)
    truths = scene.truths()[55:75]
    assert compare(trained["mask"], truths).recall > 0.9 > 0.3 > compare(untrained["mask"], truths).recall

    snapshot = archive.snapshots().isel(time=-1)
    video = dynbg_batch.synthesize(snapshot, 50, seed=0)
    assert video.shape == (50, 6 * 7, 8 * 7)
    assert video[:, -7:].std(axis=0).mean() > 5 > video[:, :7].std(axis=0).mean()  # the water moves, the sky does not
    texture = dynbg_batch.DynamicTexture.from_snapshot(snapshot, 5, 3)
    assert texture.log_likelihood(texture.synthesize(5, seed=0)) > -2000 > texture.log_likelihood(np.zeros((5, 7, 7)))

    scene.write(water, 5, 40)
    with pytest.raises(dynbg_batch.JobError, match=r"dtm\.training_clip"):
        run(boat, "dtm", variant="DT", stride=4, training_clip=water)


def test_the_default_detectors_snapshot_makes_video_too(run, clip):
    archive, _ = run(clip, "dtm", options={"model": "fused", "preset": None})
    video = dynbg_batch.synthesize(archive.snapshots().isel(time=-1), 100, seed=0)
    assert video.shape == (100, 48, 64)
    assert video[:, :4].mean() > video[:, -16:].mean() + 40 > 100  # sky above water
    assert video[:, -8:].std(axis=0).mean() > 5 > video[:, :4].std(axis=0).mean()


@pytest.mark.parametrize(("model", "paper"), [("dtm", {"stride": 2}), ("silk", {}), ("silk", {"variant": "ILK"})])
def test_a_dark_square_crossing_real_water_stands_out(run, shared, tmp_path, model, paper):
    canoe = read_pictures(str(shared / "data/labelled/canoe.mp4"), end_s=4.8)
    pictures = np.array([picture[150:214, 100:196] for _, picture in canoe])
    truths = np.zeros(pictures.shape[:3], bool)
    for step, truth in enumerate(truths[80:]):
        truth[24:40, 2 * step : 2 * step + 16] = True
    pictures[truths] = 20
    _, results = run(write_video(tmp_path / "square.mp4", pictures), model, **paper)
    found = compare(results["mask"], truths)
    assert found.recall > 0.8
    assert found.false_positive_rate < 0.05


def test_what_cannot_work_is_refused_before_any_work(run, clip, tmp_path):
    long = write_video(tmp_path / "long.mp4", np.zeros((1001, 16, 16), np.uint8))
    (tmp_path / "text.mp4").write_text("not video")
    for video, model, given, cause in [
        (clip, "dtm", {"options": {"tile": 128}}, r"a worker needs .* raise dtm\.stride"),
        (clip, "dtm", {"stride": 8, "training_clip": long}, "is 16 x 16, but .* is 128 x 96"),
        (clip, "dtm", {"stride": 8, "training_clip": tmp_path / "absent.mp4"}, "absent.mp4 cannot be used"),
        (clip, "silk", {"training_clip": tmp_path / "text.mp4"}, "text.mp4 cannot be read"),
        (long, "silk", {"variant": "ILK"}, "at most 1000, not 1001"),
    ]:
        with pytest.raises(dynbg_batch.JobError, match=cause):
            run(video, model, **given)
