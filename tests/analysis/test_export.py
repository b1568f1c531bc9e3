import av
import numpy as np
import pytest
from PIL import Image

import dynbg_batch
from dynbg_batch.analysis.pictures import MARK


def decoded(path):
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    return np.array([frame.time for frame in frames]), np.array([frame.to_ndarray(format="rgb24") for frame in frames])


def marks(pictures):
    return abs(pictures.astype(int) - MARK).max(axis=-1) < 70


def test_a_clip_has_the_padded_event_from_both_its_files_at_the_sources_size(night, archive, dynbg, tmp_path):
    result = dynbg("export", "clips", night.store, "--out", tmp_path, "--pad", 1)
    assert result.returncode == 0, result.stderr
    assert sorted(path.stem for path in tmp_path.iterdir()) == archive.events["id"].tolist()
    for file, event in enumerate(archive.events.itertuples()):
        seconds, pictures = decoded(tmp_path / f"{event.id}.mp4")
        first, last = round(300 * file + 25 * (event.start_s - 1)), round(300 * (file + 1) + 25 * (event.end_s + 1))
        truth = np.array(list(night.scene.pictures(first, last + 1)))
        assert pictures.shape == truth.shape
        np.testing.assert_allclose(np.diff(seconds), 0.04, atol=1e-4)
        errors = [abs(pictures[1:-1] - np.roll(truth, by, 0)[1:-1].astype(int)).mean() for by in (-1, 0, 1)]
        assert np.argmin(errors) == 1


def test_outlines_follow_the_boat(night, archive, dynbg, tmp_path):
    event = archive.events.iloc[1]
    dynbg("export", "clips", night.store, "--out", tmp_path, "--pad", 0, "--outlines", "--event", event["id"])
    (clip,) = tmp_path.iterdir()
    drawn, errors = marks(decoded(clip)[1]), []
    for frame in range(575, 625):
        found, true = (
            np.argwhere(drawn[frame - 300 - round(25 * event["start_s"])]),
            np.argwhere(night.scene.truth(frame)),
        )
        errors.append([found.min(axis=0) - true.min(axis=0), found.max(axis=0) - true.max(axis=0)])
    assert np.median(np.abs(errors), axis=0).max() <= 5  # now and then a wave joins the boat


def test_an_overlay_passes_midnight_and_holds_a_gap_for_a_second(night, dynbg, tmp_path):
    period = "--since", "2026-03-01T23:59:59", "--until", "2026-03-02T00:10:01"
    result = dynbg("export", "overlay", night.store, "--out", tmp_path / "night.mp4", *period)
    assert result.returncode == 0, result.stderr
    seconds, pictures = decoded(tmp_path / "night.mp4")
    assert pictures.shape == (25 + 300 + 25, 160, 256, 3)
    assert seconds[325] - seconds[324] == pytest.approx(1.04)
    assert marks(pictures[:50]).any(axis=(1, 2)).all()
    assert not marks(pictures[100:]).any()


def test_masks_have_cdnets_names_and_the_sources_size(night, archive, dynbg, tmp_path):
    dynbg("export", "masks", night.store, "--out", tmp_path, "--video", "@<b>20260301_235948.mp4", "--end-s", 1)
    paths = sorted(tmp_path.iterdir())
    assert [path.name for path in paths] == [f"bin{number:06}.png" for number in range(1, 27)]
    masks = archive.video("@<b>20260301_235948")["mask"][:26].to_numpy()
    assert masks.any()
    np.testing.assert_array_equal([Image.open(path) for path in paths], 255 * masks.repeat(2, 1).repeat(2, 2))


def test_the_masks_of_several_videos_get_a_folder_each(night, dynbg, tmp_path):
    period = "--since", "2026-03-01T23:59:59.96", "--until", "2026-03-02T00:00:00.04"
    dynbg("export", "masks", night.store, "--out", tmp_path, *period)
    written = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/*"))
    assert written == ["@<b>20260301_235948/bin000300.png", "@<b>20260302_000000/bin000001.png"]


def test_nothing_is_overwritten_unasked_and_a_source_never(own_job, dynbg, tmp_path):
    source, store = own_job
    (event,), footage = dynbg_batch.open_archive(store).events["id"], source.read_bytes()
    for kind, name in (("clips", f"{event}.mp4"), ("masks", "bin000100.png")):
        (mine := tmp_path / kind / name).parent.mkdir()
        mine.write_text("mine")
        refused = dynbg("export", kind, store, "--out", mine.parent)
        assert (refused.returncode, list(mine.parent.iterdir()), mine.read_text()) == (2, [mine], "mine")
        assert dynbg("export", kind, store, "--out", mine.parent, "--overwrite").returncode == 0
        assert mine.read_bytes() != b"mine"
    refused = dynbg("export", "overlay", store, "--out", source, "--overwrite")
    assert "never overwritten" in refused.stderr
    assert source.read_bytes() == footage


@pytest.mark.parametrize(
    ("kind", "out", "cause"), [("clips", "out", "is gone"), ("overlay", "out.mp4", "other footage")]
)
def test_a_recording_that_is_gone_or_replaced_is_named(own_job, night, dynbg, tmp_path, kind, out, cause):
    source, store = own_job
    source.unlink()
    if cause == "other footage":
        source.write_bytes(min(night.recordings.iterdir()).read_bytes())
    result = dynbg("export", kind, store, "--out", tmp_path / out)
    assert result.returncode == 1
    assert str(source) in result.stderr
    assert cause in result.stderr
    assert not (tmp_path / out).exists()
