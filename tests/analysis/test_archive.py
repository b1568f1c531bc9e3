"""Whole-archive analysis, against plain NumPy on the masks."""

import shutil
from datetime import UTC, datetime, timedelta
from html import escape
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import dynbg_batch
from benchmarks.generated import moving, write_store
from dynbg_batch.analysis.pictures import MARK

CUT = {"start": "2026-03-01T23:59:47", "end": "2026-03-02T00:00:01"}


@pytest.mark.parametrize("period", [{}, CUT])
def test_activity_is_what_the_masks_show(night, archive, client, period):
    activity, masks = archive.activity(every="5s", **period), archive.camera(night.camera, **period)["mask"]
    assert activity["active"].chunks
    activity = activity.compute(scheduler=client)
    for name, shares in {"active": masks.any(["y", "x"]), "foreground": masks.mean(["y", "x"])}.items():
        expected = shares.to_series().resample("5s").mean()
        np.testing.assert_allclose(activity[name], expected, atol=1e-9)
        assert activity.indexes["time"].equals(expected.index)
    assert activity["watched"].sum() == pytest.approx(len(masks) / 25)


@pytest.mark.parametrize("period", [{}, CUT])
def test_the_heat_map_is_the_mean_mask_in_source_pixels(night, archive, client, period):
    heat, masks = archive.heat_map(**period), archive.camera(night.camera, **period)["mask"]
    assert heat.chunks
    np.testing.assert_allclose(heat.compute(scheduler=client), masks.mean("time").coarsen(y=8, x=8).mean(), atol=1e-6)
    assert heat["x"].to_numpy().tolist() == list(range(8, 256, 16))


def test_activity_and_the_heat_of_whole_days_read_no_mask(night, archive, tmp_path):
    copy = dynbg_batch.open_archive(
        shutil.copytree(night.store, tmp_path / "copy", ignore=shutil.ignore_patterns("mask"))
    )
    assert copy.activity().equals(archive.activity())
    assert copy.heat_map(start="2026-03-02").equals(archive.heat_map(start="2026-03-02"))
    with pytest.raises(FileNotFoundError):
        copy.camera(night.camera)["mask"].compute()


def test_days_follow_the_cameras_clock_when_it_changes(tmp_path):
    midnights = pd.date_range("2026-03-28", periods=4, tz="Europe/Oslo").tz_convert(UTC).to_pydatetime()
    days = (
        {"starts": [first], "frames": (stop - first) // timedelta(seconds=10), "objects": moving(0, 360, (0, 0, 9, 9))}
        | {"camera": "pier", "zone": "Europe/Oslo", "rate": 0.1}
        for first, stop in pairwise(midnights)
    )
    daily = dynbg_batch.open_archive(write_store(tmp_path / "days.zarr", days)).activity(every="1D")
    assert daily["local"].to_numpy().tolist() == [datetime(2026, 3, day) for day in (28, 29, 30)]
    np.testing.assert_allclose(daily["watched"] / 3600, [24, 23, 24])
    np.testing.assert_allclose(daily["active"], [1 / 24, 1 / 23, 1 / 24])


def test_snapshots_are_lazy_and_in_time_order_across_days(night, archive):
    snapshots = archive.snapshots(camera=night.camera)
    assert snapshots["dtm_mean"].chunks
    assert snapshots.indexes["time"].is_monotonic_increasing
    morning = archive.snapshots(start="2026-03-02")
    assert 0 < morning.sizes["time"] < snapshots.sizes["time"]
    assert morning["silk_weight"].equals(snapshots["silk_weight"].sel(time=morning["time"]))


def test_objects_add_up_to_the_frames_areas(night, archive):
    areas = archive.camera(night.camera)["area"].to_series()
    assert archive.objects().groupby("time")["area"].sum().tolist() == areas[areas > 0].tolist()


def test_an_archive_shows_its_cameras_in_jupyter(night, archive):
    shown = archive._repr_html_()
    assert escape(night.camera, quote=False) in shown
    assert "<img" not in shown
    assert "2026-03-01 23:59" in shown


def test_a_frame_is_plotted_with_its_mask_even_when_the_recording_is_gone(own_job, scene):
    source, store = own_job
    for note in ("harbour.mp4 at 2.60 s", "the recording is gone"):
        ax = dynbg_batch.open_archive(store).plot_frame("harbour", 2.6, Figure().subplots())
        outline = np.argwhere((ax.images[0].get_array() == MARK).all(axis=2))
        np.testing.assert_allclose(outline.mean(axis=0), np.argwhere(scene.truth(65)).mean(axis=0), atol=5)
        assert note in ax.get_title()
        source.unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (lambda archive: archive.activity(every="hourly"), "every must be a length of time"),
        (lambda archive: archive.heat_map(start="2030"), "no finished footage"),
        (lambda archive: archive.plot_frame("@<b>20260302_001000", 60), "from 0 to 3.96 s"),
        (lambda archive: archive.plot_frame("@<b>20260302_000500"), "the file is empty"),
    ],
)
def test_what_cannot_be_answered_is_refused_with_the_cause(archive, question, cause):
    with pytest.raises(ValueError, match=cause):
        question(archive)
