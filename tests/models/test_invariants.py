"""What holds for any footage."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from dynbg_batch.models.data import mask_of
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.settings import Settings
from tests.models.stage import crossing, detect, film, ground, paint, water

SHAPE = 101, 150


@cache
def eventful_frames():
    """Water and boats, and then a cut to a shaking camera."""
    video = np.concatenate([water(70, 10, SHAPE), ground(70, SHAPE)])
    paint(video, crossing(140, 10, 135, SHAPE[1]))
    paint(video, crossing(140, 30, 60, SHAPE[1]), 12, (9, 14))
    for t, shift in enumerate(np.random.default_rng(0).integers(-9, 10, (50, 2)), 90):
        video[t] = np.roll(video[t], shift, (1, 2))
    return film(video)


@cache
def in_one_piece(model):
    return detect(eventful_frames(), 10, model=model)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(
    model=st.sampled_from(["fused", "dtm", "silk"]),
    tile=st.tuples(*[st.sampled_from([32, 64, 96, 256])] * 2),
    batch=st.integers(5, 140),
)
def test_results_do_not_depend_on_tiles_or_batches(model, tile, batch):
    expected, found = in_one_piece(model), detect(eventful_frames(), 10, tile, batch, model=model)
    assert expected.mask.any()
    assert expected.relearning.any()
    for ours, theirs in zip(found, expected, strict=True):
        assert np.array_equal(ours, theirs)


def test_sensitivity_only_moves_a_threshold_on_the_score():
    score, areas = in_one_piece("fused").score, []
    for sensitivity in (0, 0.25, 0.5, 0.75, 1):
        found = detect(eventful_frames(), 10, sensitivity=sensitivity)
        assert np.array_equal(found.score, score)
        assert np.array_equal(found.mask, mask_of(score, sensitivity))
        areas.append(found.mask.sum())
    assert areas == sorted(areas)
    assert areas[0] < areas[2] < areas[-1]


@pytest.mark.parametrize("tile", [32, 256])
def test_regions_hide_what_is_outside_them(tile):
    regions = [
        {"kind": "watch", "polygon": [(0, 40), (150, 40), (150, 101), (0, 101)]},
        {"kind": "ignore", "polygon": [(60, 0), (150, 0), (150, 101), (60, 101)]},
    ]
    found = detect(eventful_frames(), 10, tile, regions=regions)
    assert found.mask[:, 40:, :60].sum() == found.mask.sum() > 0.9 * in_one_piece("fused").mask[:, 40:, :60].sum()
    assert np.array_equal(found.score, detect(eventful_frames(), 10, regions=regions).score)


def layout_with(**region):
    return Layout(Settings(regions=[region]), (128, 192), (256, 384))


@pytest.mark.parametrize("bright", [1, 255, (255, 0, 0)])
def test_a_mask_image_is_in_source_pixels_and_ignored_tiles_are_left_out(tmp_path, bright):
    picture = Image.new("RGB" if isinstance(bright, tuple) else "L", (384, 256))
    picture.paste(bright, (128, 0, 256, 128))
    picture.save(tmp_path / "mask.png")
    layout = layout_with(image=str(tmp_path / "mask.png"))
    assert [tile.core for tile in layout.tiles(64)] == [(0, 64, 64, 128)]
    assert layout.watched.sum() == 64 * 64


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        ({"polygon": [(0, 0), (400, 0), (0, 50)]}, r"\(400, 0\) is outside the 384x256 picture"),
        ({"polygon": [(0, 0), (10, 10), (20, 20)]}, "no area"),
        ({"polygon": [(0, 0), (384, 0), (384, 256), (0, 256)], "kind": "ignore"}, "nothing to watch"),
        ({"image": "small.png"}, "is 10x10, but the video is 384x256"),
        ({"image": "black.png"}, "covers no pixel"),
        ({"image": "missing.png"}, "cannot read"),
        ({}, "either a polygon or an image"),
    ],
)
def test_a_bad_region_is_refused(tmp_path, monkeypatch, region, cause):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (10, 10), 255).save("small.png")
    Image.new("L", (384, 256)).save("black.png")
    with pytest.raises(ValueError, match=cause):
        layout_with(**region)
