"""The published models as tile models."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dynbg_batch.models.data import THRESHOLD, Frames
from dynbg_batch.models.detector import Detector
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.settings import Settings
from tests.models import dtm_reference, silk_paper_reference


def noise(frames, height, width, seed=0):
    rng = np.random.default_rng(seed)
    luma = rng.integers(110, 140, (frames, height, width), np.uint8)
    for t in range(frames // 2, frames):
        luma[t, height // 4 : height // 2, 2 * t - frames : 2 * t - frames + 9] = 20
    return Frames(luma, rng.integers(120, 136, (frames, 2, -(-height // 2), -(-width // 2)), np.uint8))


def run(frames, model, options, tile=64, counts=(10**6,), damaged=(), training=None):
    """Scores, by way of a checkpoint after each of `counts` frames."""
    length, shape = len(frames.luma), frames.luma.shape[1:]
    layout = Layout(Settings(model=model, preset="paper", **{model: options}), shape, shape)
    detector, scores = Detector(layout), np.zeros_like(frames.luma)
    _, conditions = detector.survey(None, None, np.arange(length) / 25, np.isin(np.arange(length), damaged))
    for piece in layout.tiles(tile):
        state, start, padded = None, 0, frames.crop(piece.padded)
        while start < length:
            count = min(counts[start % len(counts)], length - start)
            ahead = conditions[start : start + count + layout.lookahead]
            tile_model = detector.tile_model(piece, state, training and training.crop(piece.padded))
            found = tile_model.advance(ahead, lambda i, padded=padded: padded.between(i, i + 7), count)
            scores[start : start + count, *piece.core.slices], state, start = found, tile_model.state(), start + count
    return scores


SMALL = {"patch": 3, "states": 3, "training_frames": 12, "threshold": -400}
CHOICES = [
    ("dtm", SMALL | {"stride": 3}),
    ("dtm", SMALL | {"variant": "DTM3x", "stride": 2, "frames": 3}),
    ("dtm", {"variant": "DT", "stride": 7, "frames": 1}),
    ("silk", {"training_frames": 5, "false_suppression": True}),
    ("silk", {"variant": "ILK", "training_frames": 0}),
]


@pytest.mark.parametrize(("model", "options"), CHOICES)
@settings(max_examples=6, deadline=None, derandomize=True, database=None)
@given(
    shape=st.tuples(st.integers(1, 30), st.integers(1, 45), st.integers(33, 70)),
    counts=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    damaged=st.lists(st.integers(0, 20), max_size=3),
)
def test_scores_do_not_depend_on_tiles_or_batches(model, options, shape, counts, damaged):
    frames = noise(*shape)
    np.testing.assert_array_equal(
        run(frames, model, options, 32, counts, damaged), run(frames, model, options, 96, damaged=damaged)
    )


@pytest.mark.parametrize(
    ("variant", "count", "rank"),
    [("DT", 1, None), ("DTM1", 1, None), ("DTM3", 3, None), ("DTM1x", 1, 10), ("DTM3x", 3, 10)],
)
def test_each_variant_scores_the_centred_volume_under_its_heaviest_component(variant, count, rank):
    rng = np.random.default_rng(0)
    video = dtm_reference.sample(dtm_reference.random_system(rng, 49, 10), rng, 110).round().astype(np.uint8)
    video[94:97] = 20
    frames = Frames(video.reshape(-1, 7, 7), np.full((110, 2, 4, 4), 128, np.uint8))
    options = {"variant": variant, "stride": 7, "training_clip": "water", "noise_floor": 0.01, "threshold": -2000}
    scores = run(frames.between(80, 110), "dtm", options, training=frames.between(0, 80))[:, 3, 3]

    twin, expected = dtm_reference.Mixture(dtm_reference.windows(video[:80], 5), 10, count, rank), []
    for volume in dtm_reference.windows(np.pad(video[80:], [(2, 2), (0, 0)], "reflect"), 5):
        expected.append(dtm_reference.cost(twin.components[twin.weights.argmax()].system, volume))
        if variant != "DT":
            twin.update(volume, 0.16, 0.08, 2000, 10)
    np.testing.assert_allclose(scores, (THRESHOLD + 32 * np.log2(np.divide(expected, 2000))).clip(0, 255), atol=1.1)
    assert scores[12] >= THRESHOLD > scores[11]


@pytest.mark.parametrize(("variant", "buffer"), [("SILK", 20), ("ILK", None)])
def test_silk_marks_the_pixels_whose_loss_is_above_the_threshold(variant, buffer):
    frames = noise(60, 8, 70)
    scores = run(frames, "silk", {"variant": variant, "training_frames": 0})
    colours = np.concatenate([frames.luma[:, None], frames.chroma.repeat(2, 2).repeat(2, 3)], axis=1)
    values, _ = silk_paper_reference.run(colours.reshape(60, 3, -1).mT, 35, 0.01, 0.02, buffer)
    loss = 1 - 0.99 * values.reshape(scores.shape)
    clear = abs(loss - 0.86) > 1e-4
    np.testing.assert_array_equal((scores >= THRESHOLD)[clear], (loss > 0.86)[clear])
    assert 0 < (loss[30:] > 0.86).mean() < 0.1


def test_false_suppression_explains_a_jolt_and_keeps_an_object():
    luma = np.tile(np.repeat(np.uint8([100, 230]), 4), (40, 16, 4))
    luma[30] = np.roll(luma[30], 1, axis=1)
    luma[35, 4:12, 4:12] = 16
    frames = Frames(luma, np.full((40, 2, 8, 16), 128, np.uint8))
    plain, suppressed = (run(frames, "silk", {"false_suppression": on})[..., 1:] >= THRESHOLD for on in (False, True))
    assert plain[30].mean() > 0.2
    assert suppressed.sum() == suppressed[35].sum() == 64


@pytest.mark.parametrize(("model", "options"), [("dtm", {"stride": 4}), ("silk", {})])
def test_what_a_damaged_frame_shows_has_no_effect_on_the_others(model, options):
    frames, damaged = noise(20, 16, 16), [0, 10]
    before = run(frames, model, options, damaged=damaged)
    frames.luma[damaged] = 235
    after = run(frames, model, options, damaged=damaged)
    np.testing.assert_array_equal(np.delete(before, damaged, 0), np.delete(after, damaged, 0))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"model": "dtm", "dtm": {"stride": 4}}, "dtm.stride applies only to --model dtm --preset paper"),
        ({"model": "dtm", "preset": "paper", "silk": {"buffer": 4}}, "silk.buffer applies only"),
        ({"model": "dtm", "preset": "paper", "dtm": {"patch": 8}}, "must be odd"),
        ({"model": "dtm", "preset": "paper", "dtm": {"rank": 20}}, "DTM1x or DTM3x"),
        ({"model": "dtm", "preset": "paper", "dtm": {"states": 50}}, "49 pixels"),
    ],
)
def test_settings_that_would_do_nothing_or_cannot_work_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        Settings(**given)
