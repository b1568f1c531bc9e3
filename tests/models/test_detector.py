"""What the default detector must find, and what it must not, each on a generated clip."""

import numpy as np
import pytest
from scipy import ndimage

from tests.models.stage import RED, SHAPE, YELLOW, crossing, detect, f_measure, film, grain, ground, paint, water

COUNT = 500


def grey(video):
    video[:, 1:] = 128
    return video


def stray(mask, truth):
    """Frames with a detection that touches no object."""
    within_frame = np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])
    return (mask & ~ndimage.binary_propagation(mask & truth, within_frame, mask)).any(axis=(1, 2))


def leaves(count, gust=0.6):
    """Foliage before a bright sky, which always flutters, and sways twice as far in gusts."""
    video, seconds = ground(count), np.arange(count) / 25
    foliage = ndimage.gaussian_filter((grain(5, size=2) > 0).astype(np.float32), 0.6)
    strength = 0.6 + gust * np.sin(seconds * 0.45) ** 8
    y, x = np.indices((40, SHAPE[1]))
    for t in range(count):
        sway = strength[t] * np.sin(7 * seconds[t] + 1.5 * grain(6, y.shape, 10))
        cover = ndimage.map_coordinates(foliage, [y + sway / 2, x + sway], order=1, mode="reflect")
        video[t, :, :40] = np.float32([210, 140, 120])[:, None, None] + np.multiply.outer([-140, -35, 0], cover)
    return video


def rain(count):
    video, random = ground(count), np.random.default_rng(1)
    for picture in video:
        for y, x in random.integers(0, SHAPE, (25, 2)):
            picture[0, y : y + 12, x] += 60
    return video


def wake(count):
    """Water in which a strip is whipped up now and then."""
    video = water(count)
    for t in range(count):
        video[t, 0, 78:88] += 30 * np.sin(t / 50) ** 4 * grain(t // 3, (10, SHAPE[1]), 1).clip(0)
    return video


@pytest.mark.parametrize("background", [ground, water, wake, leaves, rain])
def test_an_object_is_found_and_a_moving_background_is_not(background):
    video = background(COUNT)
    truth = paint(video, crossing(COUNT, 350, 450))
    mask = detect(film(video)).mask
    assert f_measure(mask, truth) > 0.93
    assert not stray(mask, truth).any()


@pytest.mark.parametrize("model", ["dtm", "silk"])
def test_each_model_works_alone(model):
    video = water(COUNT)
    truth = paint(video, crossing(COUNT, 350, 450))
    assert f_measure(detect(film(video), model=model).mask, truth) > 0.9


def test_a_shaking_camera():
    video = ground(COUNT)
    truth = paint(video, crossing(COUNT, 350, 450))
    shifts = np.random.default_rng(2).uniform(-5, 5, (COUNT, 2))
    for t, shift in enumerate(shifts):
        video[t] = [ndimage.shift(plane, shift, order=1, mode="reflect") for plane in video[t]]
        truth[t] = ndimage.shift(truth[t], shift, order=0)
    found = detect(film(video))
    assert f_measure(found.mask, truth) > 0.9
    assert not stray(found.mask, truth).any()
    assert not found.relearning.any()


@pytest.mark.parametrize("background", [ground, water])
@pytest.mark.parametrize("waits", [0, 100, 400])
def test_an_object_in_the_first_frame_leaves_no_ghost(background, waits):
    video = background(600)
    truth = paint(video, np.interp(np.arange(600), [waits, waits + 50], [30, 130]))
    mask = detect(film(video)).mask
    assert not mask[waits + 50 :].any()
    assert f_measure(mask[waits + 20 : waits + 45], truth[waits + 20 : waits + 45]) > 0.9


@pytest.mark.parametrize("background", [ground, water])
def test_a_file_of_thirty_frames(background):
    video = background(30)
    truth = paint(video, np.linspace(5, 95, 30))
    assert f_measure(detect(film(video)).mask, truth) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (2, 40), (33, 15), (97, 131)])
@pytest.mark.parametrize("count", [1, 2, 12])
def test_tiny_and_odd_files(shape, count):
    assert not detect(film(ground(count, (128, 160))[..., : shape[0], : shape[1]])).mask.any()


def test_a_slow_object():
    video = ground(1200)
    truth = paint(video, crossing(1200, 320, 1180))
    assert f_measure(detect(film(video)).mask, truth) > 0.95


@pytest.mark.parametrize("model", ["fused", "dtm", "silk"])
@pytest.mark.parametrize(("rate", "absorb_seconds"), [(1, 30), (5, 20), (25, 8), (60, 5)])
def test_a_stopped_object_becomes_background_on_time(model, rate, absorb_seconds):
    seconds = np.arange(0, 38 + 1.5 * absorb_seconds, 1 / rate)[:, None]
    video = ground(len(seconds), (64, 96))
    truth = paint(video, np.interp(seconds[:, 0], [32, 34], [-28, 40]), top=20)
    mask = detect(film(video), rate, model=model, absorb_seconds=absorb_seconds).mask
    waiting = (seconds[:, 0] > 34) & (seconds[:, 0] < 32 + 0.9 * absorb_seconds)
    assert f_measure(mask[waiting], truth[waiting]) > 0.9
    assert not mask[seconds[:, 0] > 36 + 1.2 * absorb_seconds].any()


@pytest.mark.parametrize("rate", [1, 3, 10, 30, 60])
def test_any_frame_rate(rate):
    count = 18 * rate
    video = water(count, rate)
    truth = paint(video, crossing(count, 13 * rate, 17 * rate))
    assert f_measure(detect(film(video), rate).mask, truth) > 0.9


@pytest.mark.parametrize(("background", "top", "colour"), [(ground, 40, (40, 128, 128)), (water, 30, (230, 128, 128))])
def test_a_small_far_object(background, top, colour):
    video = background(COUNT)
    truth = paint(video, crossing(COUNT, 310, 490), top, (4, 6), colour)
    seen = (detect(film(video)).mask & truth).any(axis=(1, 2))
    assert seen[truth.any(axis=(1, 2))].mean() > 0.9


def test_a_flat_object_has_no_hole_where_it_matches_the_ground():
    video = ground(COUNT)
    lefts = crossing(COUNT, 350, 450)
    truth = paint(video, lefts, 20, (56, 56), YELLOW)
    paint(video, lefts + 8, 28, (40, 40), (120, 112, 122))
    mask = detect(film(video)).mask
    assert mask[380:410][truth[380:410]].mean() > 0.99


def test_a_cast_shadow_is_left_out():
    video, lefts = ground(COUNT), crossing(COUNT, 350, 450)
    shadow = paint(video.copy(), lefts + 6, 50, (26, 28))
    black = np.float32([16, 128, 128])
    pixels = np.moveaxis(video, 1, -1)
    pixels[shadow] = black + 0.55 * (pixels[shadow] - black)
    truth = paint(video, lefts, 30, colour=RED)
    mask = detect(film(video)).mask
    assert mask[shadow].mean() < 0.1
    assert mask[truth].mean() > 0.95


@pytest.mark.parametrize(
    ("contrast", "colour", "noise"),
    [(1, 30, 1.5), (0.3, 230, 2), (0.12, 100, 0.6), (1, 30, 12)],
    ids=["grey", "thermal", "low contrast", "noisy"],
)
def test_footage_without_colour(contrast, colour, noise):
    video = grey(120 + contrast * (ground(COUNT) - 120))
    truth = paint(video, crossing(COUNT, 350, 450), colour=(colour, 128, 128))
    mask = detect(film(video, noise)).mask
    assert f_measure(mask, truth) > 0.9
    assert not stray(mask, truth).any()


def relight(video, gain):
    black = np.float32([16, 128, 128])[:, None, None]
    video[:] = black + gain * (video - black)


def cloud(video):
    """A soft shadow that drifts across."""
    for t, picture in enumerate(video[:100]):
        relight(picture, 1 - 0.4 * np.exp(-(((np.arange(SHAPE[1]) + 90 - 3 * t) / 40) ** 2)))


def infrared(video):
    video[:, 0] = 16 + 1.3 * (video[:, 0] - 16) ** 0.9 + 2 * (128 - video[:, 2])
    grey(video)


def knock(by):
    def change(video):
        video[:] = np.roll(video, by, (2, 3))

    return change


CHANGES = {
    "cloud": cloud,
    "darker": lambda video: relight(video, 0.7),
    "brighter": lambda video: relight(video, 1.35),
    "lights out": lambda video: relight(video, 0.25),
    "offset": lambda video: np.add(video[:, 0], 35, out=video[:, 0]),
    "infrared": infrared,
    "nudged": knock((0, 5)),
    "knocked": knock((35, 50)),
}


@pytest.mark.parametrize("background", [ground, water])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_the_whole_picture_is_no_object(background, change):
    video = background(COUNT)
    CHANGES[change](video[310:])
    truth = paint(video, crossing(COUNT, 420, 490), colour=(235, 128, 128) if change == "infrared" else YELLOW)
    found = detect(film(video))
    assert found.mask[:420].mean(axis=(1, 2)).max() < 0.02
    assert f_measure(found.mask[420:], truth[420:]) > 0.85
    assert not found.relearning[:310].any()
    assert not found.relearning[400 if change == "cloud" else 350 :].any()
    if change in ("infrared", "knocked"):
        assert found.relearning[310]


def test_damaged_frames_have_no_effect():
    video = water(120)
    paint(video, crossing(120, 40, 110))
    damaged = (np.arange(120) % 50) < 7
    frames = film(video)
    expected = detect(frames, damaged=damaged)
    frames.luma[damaged], frames.chroma[damaged] = 255, 0
    assert np.array_equal(detect(frames, damaged=damaged).score, expected.score)
    assert expected.mask.any()
    assert not expected.mask[damaged].any()
