"""What the default settings make of real water and leaves, and of things that happen to real footage."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import dynbg_batch
from dynbg_batch.video.decode import read_pictures
from dynbg_batch.video.write import write_video
from tests.analysis import disturbances

HARMLESS = "unchanged", "dimmed", "dusk", "cloud", "exposure_step", "infrared", "clock"


@pytest.fixture(scope="module")
def spans(shared, client, tmp_path_factory):
    """The first and last second of each event in a clip."""
    folder, clips = tmp_path_factory.mktemp("real"), shared / "data" / "labelled"
    water = [picture for _, picture in islice(read_pictures(str(clips / "canoe.mp4")), 780)]
    write = partial(write_video, options={"preset": "ultrafast"})
    copies = [
        write(folder / f"{name}.mp4", disturbances.applied(getattr(disturbances, name), water))
        for name in (*HARMLESS, "far_boat")
    ]
    store = folder / "results.zarr"
    dynbg_batch.run([clips / "canoe.mp4", clips / "fall.mp4", *copies], store, client=client, progress=False)
    events = dynbg_batch.open_archive(store).events
    names = events["path"].map(lambda path: Path(path).stem)
    return lambda name: events.loc[names == name, ["start_s", "end_s"]].to_numpy()


def test_the_canoe_is_one_event(spans):
    np.testing.assert_allclose(spans("canoe"), [[33.6, 43.4]], atol=2)


def test_a_tree_in_gusts_is_no_event_and_the_truck_behind_it_is_one(spans):
    np.testing.assert_allclose(spans("fall")[spans("fall")[:, 1] > 41], [[58.6, 62.0]], atol=2)


@pytest.mark.parametrize("disturbance", HARMLESS)
def test_water_alone_is_no_event(spans, disturbance):
    assert spans(disturbance).tolist() == []


def test_a_small_boat_on_the_horizon_is_one_event(spans):
    np.testing.assert_allclose(spans("far_boat"), [[16, 28]], atol=2)
