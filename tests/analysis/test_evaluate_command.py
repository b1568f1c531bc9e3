"""`dynbg evaluate` on a real store."""

import json
import runpy

import numpy as np
import pytest
from PIL import Image

import dynbg_batch

NAMES = "pier [red] $x_$", "quay"


@pytest.fixture(scope="module")
def folder(scene, client, tmp_path_factory):
    """A store of two videos analysed at half size, and labels for them in two forms."""
    folder, truths = tmp_path_factory.mktemp("evaluate"), scene.truths() * np.uint8(255)
    videos = [scene.write(folder / f"{name}.mp4", 10 * number) for number, name in enumerate(NAMES)]
    options = {"model": "silk", "preset": "paper", "scale": 2, "keep_score": True, "client": client}
    dynbg_batch.run(videos, folder / "out.zarr", progress=False, **options)
    (masks := folder / "labels" / NAMES[0]).mkdir(parents=True)
    for t, truth in enumerate(truths):
        Image.fromarray(truth).save(masks / f"{t}.png")
    truths[:, :, :9], truths[:, -9:] = 170, 50
    np.savez(folder / "labels/quay.labels.npz", frames=np.arange(1, 90, 3), labels=truths[11::3])
    return folder


def test_each_video_is_scored_against_the_labels_of_its_name(folder, scene, dynbg):
    found = json.loads(dynbg("evaluate", "out.zarr", "labels", "--json", cwd=folder, check=True).stdout)
    pier = next(row for row in found["videos"] if NAMES[0] in row["path"])
    masks = dynbg_batch.open_archive(folder / "out.zarr").video(pier["video"])["mask"].values.repeat(2, 1).repeat(2, 2)
    assert pier["f_measure"] == 2 * (masks & scene.truths()).sum() / (masks.sum() + scene.truths().sum()) > 0.3
    assert pier["auc"] == pytest.approx(np.trapezoid(pier["roc"]["tpr"], pier["roc"]["fpr"]))
    assert found["mean"]["recall"] == pytest.approx(np.mean([row["recall"] for row in found["videos"]]))
    assert sorted(row["frames"] for row in found["videos"]) == [30, 100]

    table = dynbg("evaluate", "out.zarr", "labels", "--plot", "plot.png", "--tpr", 0.5, cwd=folder, check=True).stdout
    assert all(text in table for text in [f"{pier['f_measure']:.4f}", "FPR at 0.5", "[red]", "mean"])
    assert Image.open(folder / "plot.png").width > 1000
    again = dynbg("evaluate", "out.zarr", "labels", "--plot", "plot.png", cwd=folder)
    assert (again.returncode, "--overwrite" in again.stderr) == (2, True)


def test_f_agrees_with_the_scoring_tool_of_the_real_clips(folder, shared):
    archive = dynbg_batch.open_archive(folder / "out.zarr")
    ((video, found),) = dynbg_batch.evaluate(archive, folder / "labels/quay.labels.npz").items()
    f_measure = runpy.run_path(shared / "tools/cdnet.py")["f_measure"]
    assert found.f_measure == f_measure(folder / "labels/quay.mp4", archive.video(video)["mask"].values.__getitem__)


def test_labels_that_do_not_fit_the_video_are_refused(folder, tmp_path):
    archive = dynbg_batch.open_archive(folder / "out.zarr")
    np.savez(tmp_path / "small.npz", frames=[0], labels=np.zeros((1, 30, 40), np.uint8))
    np.savez(tmp_path / "late.npz", frames=[90], labels=np.zeros((1, 96, 128), np.uint8))
    for labels, video, cause in [
        (tmp_path / "small.npz", "quay", "are 40 x 30, but .* is 128 x 96, analysed at 64 x 48"),
        (tmp_path / "late.npz", "quay.mp4", "labels frame 90, counting from 0, but the video has 90"),
        (folder / "labels" / NAMES[0], "quay", "100 mask images, and the video has 90 frames"),
        (tmp_path / "small.npz", None, "say with --video"),
        (tmp_path / "small.npz", "quai.mp4", "did you mean 'quay.mp4'"),
        (tmp_path, None, "holds no images"),
        (tmp_path / "absent", None, "there are no labels"),
    ]:
        with pytest.raises(ValueError, match=cause):
            dynbg_batch.evaluate(archive, labels, video)


def test_settings_are_compared_as_cameras_of_one_recording(folder, client, dynbg, tmp_path):
    source = json.dumps([str(folder / "quay.mp4")])
    choices = {"low": 0, "high": 1}.items()
    cameras = (f"cameras.{name} = {{sources = {source}, sensitivity = {each}}}" for name, each in choices)
    (tmp_path / "job.toml").write_text("\n".join(['out = "out.zarr"', *cameras]))
    dynbg_batch.run(tmp_path / "job.toml", client=client, progress=False)
    _, high, low, _ = map(str.split, dynbg("evaluate", tmp_path / "out.zarr", folder / "labels").stdout.splitlines())
    assert (high[0], low[0]) == ("high:", "low:")
    assert float(high[4]) > float(low[4])  # recall
