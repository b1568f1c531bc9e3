"""The rules, on stores whose objects are given, and then on footage."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import dynbg_batch
from benchmarks.generated import busy_days, moving, write_store
from dynbg_batch.analysis import tracks
from dynbg_batch.analysis.events import Rules, events_named
from dynbg_batch.video.scenes import Boat, Scene
from dynbg_batch.video.write import write_video
from tests.analysis import disturbances

NOON, RATE, FRAMES = datetime(2026, 3, 1, 12, tzinfo=UTC), 10, 600
SMALL, LARGE = (100, 50, 108, 62), (100, 50, 160, 110)


def boat(first, frames=50, box=SMALL):
    return moving(first, frames, box, (0, 2))


def day(*objects, start=NOON, files=1, every=60, camera="pier", rate=RATE):
    starts = [start + timedelta(seconds=every * file) for file in range(files)]
    return {"camera": camera, "starts": starts, "frames": FRAMES, "rate": rate, "objects": np.vstack(objects)}


@pytest.fixture
def archive_of(tmp_path):
    return lambda *days: dynbg_batch.open_archive(write_store(tmp_path / "given.zarr", days))


def spans(events):
    return events[["start_s", "end_s"]].round(3).to_numpy().tolist()


def test_an_event_tells_when_where_and_how_large(archive_of):
    objects = boat(100)
    objects[30, 3] += 3
    archive = archive_of(day(objects))
    (event,) = archive.events.to_dict("records")
    assert event == {
        "id": "pier_20260301T120010.000Z",
        "camera": "pier",
        **{"start": NOON + timedelta(seconds=10), "end": NOON + timedelta(seconds=14.9), "duration": 4.9},
        **{"video": archive.videos.index[0], "start_s": 10, "end_video": archive.videos.index[0], "end_s": 14.9},
        **{"peak": NOON + timedelta(seconds=13), "peak_video": archive.videos.index[0], "peak_s": 13},
        **{"peak_frame": 130, "area": 11 * 12, "top": 100, "left": 50, "bottom": 111, "right": 160, "regions": ""},
        **{"path": "/recordings/20260301_120000.mp4", "timezone": "UTC"},
    }


def swaying():
    objects = moving(100, 300, SMALL)
    objects[:, [2, 4]] += (12 * np.sin(np.arange(300) / 5)).astype(int)[:, None]
    return objects


def glints():
    spots = np.random.default_rng(0).integers([0, 0, 0], [FRAMES, 260, 470], (3000, 3))
    return np.hstack([spots, spots[:, 1:] + 4])


@pytest.mark.parametrize(
    ("objects", "count"),
    [
        pytest.param(moving(100, 50, LARGE), 1, id="large and still"),
        pytest.param(boat(100, 100)[np.arange(100) % 10 < 6], 1, id="often lost"),
        pytest.param(moving(100, 50, SMALL), 0, id="small and still"),
        pytest.param(moving(100, 3, LARGE), 0, id="a flash"),
        pytest.param(swaying(), 0, id="a branch"),
        pytest.param(glints(), 0, id="glints"),
    ],
)
def test_what_is_large_or_travels_is_an_event(archive_of, objects, count):
    assert len(archive_of(day(objects)).events) == count


def test_a_car_is_followed_at_one_frame_a_second(archive_of):
    assert spans(archive_of(day(moving(100, 6, SMALL, (0, 60)), rate=1)).events) == [[100, 105]]


def test_events_are_regrouped_without_the_video(archive_of):
    archive = archive_of(day(boat(100), boat(200, 100, LARGE), moving(400, 50, SMALL)))
    assert spans(archive.events) == [[10, 14.9], [20, 29.9]]
    assert spans(archive.find_events(gap=5)) == [[10, 29.9]]
    assert spans(archive.find_events(gap=4.9)) == [[10, 14.9], [20, 29.9]]
    assert spans(archive.find_events(min_area=97)) == spans(archive.find_events(min_duration=5)) == [[20, 29.9]]
    assert spans(archive.find_events(min_travel=0))[2:] == [[40, 44.9]]


def test_an_event_goes_on_into_the_next_file_but_not_over_a_gap_or_to_another_camera(archive_of):
    crossing = boat(FRAMES - 25)
    archive = archive_of(day(crossing, files=2), day(crossing, files=2, every=90, camera="quay"))
    assert spans(archive.find_events(camera="pier")) == [[57.5, 2.4]]
    assert spans(archive.find_events(camera="quay")) == [[57.5, 59.9], [0, 2.4]]
    assert len(archive.events) == 3


@pytest.mark.parametrize("before", [2, 25, 48])
def test_an_event_goes_on_past_midnight_and_is_whole_from_either_side(archive_of, before):
    midnight = NOON + timedelta(hours=12)
    slow = moving(FRAMES - before, 50, SMALL, (0, 0.4))  # too little travel for an event in either day alone
    evening, morning = slow[:before], slow[before:] - [FRAMES, 0, 0, 0, 0]
    archive = archive_of(day(evening, start=midnight - timedelta(minutes=1)), day(morning, start=midnight))
    assert archive.events["duration"].tolist() == [4.9]
    for side in ({"start": "2026-03-02"}, {"end": "2026-03-02"}, {"video": "20260302_000000"}):
        pd.testing.assert_frame_equal(archive.find_events(**side), archive.events)


def test_a_period_holds_what_reaches_into_it_by_the_cameras_clock(archive_of):
    archive = archive_of(day(boat(100), boat(300)) | {"zone": "Asia/Tokyo"})
    assert spans(archive.find_events(start="2026-03-01T21:00:14", end="2026-03-01T21:00:30")) == [[10, 14.9]]
    assert spans(archive.find_events(start="2026-03-01T12:00:15Z")) == [[30, 34.9]]
    assert archive.find_events(start="2027").dtypes.equals(archive.events.dtypes)


def test_an_event_is_found_by_its_id(archive_of):
    archive = archive_of(day(boat(100), boat(300)), day(boat(100), camera="fish_quay"))
    ids = ["pier_20260301T120030.000Z", "fish_quay_20260301T120010.000Z"]
    assert events_named(archive, Rules(), ids)["id"].tolist() == ids
    for wrong, cause in {"pier_20260301T120031.000Z": f"did you mean '{ids[0]}'", "7": "not an event's id"}.items():
        with pytest.raises(ValueError, match=cause):
            events_named(archive, Rules(), [wrong])


def test_events_do_not_depend_on_how_many_objects_are_read_at_once(archive_of, monkeypatch):
    archive = archive_of(day(*(boat(first) for first in range(0, 550, 80)), glints()[:300]))
    whole = archive.find_events()
    monkeypatch.setattr(tracks, "_OBJECTS_AT_ONCE", 37)
    assert len(whole) == 7
    pd.testing.assert_frame_equal(archive.find_events(), whole)


def test_the_cache_gives_the_same_events_and_is_dropped_when_spoilt_or_stale(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    store = write_store(tmp_path / "busy.zarr", busy_days(["pier"], 1, 40, rate=1, flickers=100))
    found = dynbg_batch.open_archive(store).events
    assert len(found) == 40
    pd.testing.assert_frame_equal(dynbg_batch.open_archive(store).events, found)
    for kept in tmp_path.glob("cache/**/*.npz"):
        kept.write_bytes(kept.read_bytes()[:100])
    pd.testing.assert_frame_equal(dynbg_batch.open_archive(store).events, found)
    write_store(store, busy_days(["pier"], 1, 30, rate=1, flickers=100))
    assert len(dynbg_batch.open_archive(store).events) == 30


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"gap": -1}, "gap must be from 0"),
        ({"min_area": float("nan")}, "min_area must be from 0"),
        ({"camera": "peir"}, "did you mean 'pier'"),
        ({"region": "berth"}, "no watched region 'berth'"),
        ({"start": "01/03/2026"}, "is not a time like"),
        ({"start": "2026-03-02", "end": "2026-03-01"}, "before it starts"),
    ],
)
def test_a_bad_question_is_refused_with_the_cause(archive_of, question, cause):
    with pytest.raises(ValueError, match=cause):
        archive_of(day(boat(100))).find_events(**question)


def test_boats_at_a_change_of_file_and_at_midnight_are_one_event_each(night, archive):
    events, first = archive.events, pd.Timestamp("2026-03-01T22:59:36Z")
    assert events["regions"].tolist() == ["+near", "far <i>"]
    assert (events["video"] != events["end_video"]).all()
    for event, boat in zip(events.itertuples(), night.scene.boats, strict=True):
        seconds = [(time - first).total_seconds() for time in (event.start, event.end)]
        np.testing.assert_allclose(seconds, [boat.enters / 25, boat.leaves / 25], atol=0.5)
        truths = np.array([night.scene.truth(frame) for frame in range(boat.enters, boat.leaves)])
        (top, left), (bottom, right) = (end(np.argwhere(truths.any(axis=0)), axis=0) for end in (np.min, np.max))
        beyond = np.array([top - event.top, left - event.left, event.bottom - bottom, event.right - right])
        assert -4 <= beyond.min() <= beyond.max() <= 20  # a wave that touches the boat is part of it
        assert event.area == 4 * archive.objects(start=event.start, end=event.end)["area"].max()
    assert archive.find_events(region="+near")["id"].tolist() == events["id"].tolist()[:1]


@pytest.fixture
def spans_in(client, tmp_path):
    def spans_in(pictures):
        clip = write_video(tmp_path / "clip.mp4", pictures)
        dynbg_batch.run(clip, tmp_path / "out.zarr", client=client, progress=False)
        return spans(dynbg_batch.open_archive(tmp_path / "out.zarr").events)

    return spans_in


@pytest.mark.parametrize("disturbance", ["dimmed", "cloud", "exposure_step", "infrared", "clock"])
def test_disturbed_water_is_no_event(spans_in, disturbance):
    assert spans_in(disturbances.applied(getattr(disturbances, disturbance), Scene(600, (160, 288)).pictures())) == []


def test_a_far_boat_is_an_event(spans_in):
    scene = Scene(600, (120, 192), boats=(Boat(200, 500, waterline=0.34, length=0.06, colour=(235, 235, 225)),))
    np.testing.assert_allclose(spans_in(scene.pictures()), [[8, 20]], atol=2)
