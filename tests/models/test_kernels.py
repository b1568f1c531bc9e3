"""The default detector's kernels against NumPy and SciPy."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from dynbg_batch.models import objects, thumbnails
from dynbg_batch.models.adaptive import cleanup, first, patches
from dynbg_batch.models.adaptive.cells import AREA, Grid, Visits, blur, gather
from dynbg_batch.models.adaptive.colour import ColourModel
from dynbg_batch.models.adaptive.first import Scene
from dynbg_batch.models.data import CELL, CONDITIONS, Frames
from dynbg_batch.models.jit import kernel
from dynbg_batch.models.silk import STEPS_PER_BIT
from dynbg_batch.models.survey import survey
from tests.models.stage import detect, film, grain, ground
from tests.models.test_invariants import eventful_frames

seeded = settings(max_examples=25, derandomize=True, deadline=None)
seeds, sides, shifts = st.integers(0, 999), st.integers(1, 150), st.tuples(*[st.integers(-24, 24)] * 2)


def noise(seed, count, height, width):
    random = np.random.default_rng(seed)
    chroma = count, 2, -(-height // 2), -(-width // 2)
    return Frames(random.integers(0, 256, (count, height, width), np.uint8), random.integers(0, 256, chroma, np.uint8))


def conditions_with(shift, count=1):
    conditions = np.zeros(count, CONDITIONS)
    conditions["shift"], conditions["gain"], conditions["offset"] = shift, (1.25, 0.75, 1), (-8, 30, 0)
    return conditions


def window(plane, rows, columns):
    return plane[np.ix_(rows.clip(0, plane.shape[0] - 1), columns.clip(0, plane.shape[1] - 1))].astype(float)


def relit(values, channel):
    now = conditions_with(0)[0]
    return np.floor(values * now["gain"][channel] + now["offset"][channel] + 0.5).clip(
        *((0, 255) if channel else (16, 235))
    )


def block_means(picture, side):
    rows, columns = picture.shape[0] // side, picture.shape[1] // side
    return picture[: rows * side, : columns * side].reshape(rows, side, columns, side).mean(axis=(1, 3))


@seeded
@given(seeds, sides, sides, shifts)
def test_cells_are_the_shifted_and_relit_picture(seed, height, width, shift):
    frames, grid = noise(seed, 1, height, width), Grid(0, 0, -(-height // CELL), -(-width // CELL))
    found = gather(frames, conditions_with(shift), grid, Visits.where(np.ones((1, grid.cells), bool)))
    rows, columns = np.arange(grid.rows * CELL) + shift[0], np.arange(grid.columns * CELL) + shift[1]
    planes = window(frames.luma[0], rows, columns), *(window(c, rows // 2, columns // 2) for c in frames.chroma[0])
    for channel, plane in enumerate(planes):
        picture = found[channel].reshape(grid.rows, grid.columns, CELL, CELL).swapaxes(1, 2).reshape(plane.shape)
        assert np.array_equal(picture, relit(plane, channel))


@seeded
@given(seeds, sides, sides, shifts)
def test_a_patch_is_the_halved_picture_around_its_block(seed, height, width, shift):
    frames, grid = noise(seed, 1, height, width), Grid(0, 0, -(-height // CELL), -(-width // CELL))
    quarters = np.zeros((1, *patches.quarters_shape(grid)), np.uint8)
    patches.find_quarters(frames, conditions_with(shift), grid, quarters)
    for row, column in np.ndindex(4 * grid.rows, 4 * grid.columns):
        top, left = 8 * row - 4 + shift[0], 8 * column - 4 + shift[1]
        planes = [window(frames.luma[0], top + np.arange(16), left + np.arange(16))]
        planes += [window(plane, top // 2 + np.arange(8), left // 2 + np.arange(8)) for plane in frames.chroma[0]]
        expected = np.concatenate([relit(block_means(plane, 2), c).ravel() for c, plane in enumerate(planes)])
        location = row * patches.row_length(grid) + column
        assert np.array_equal(quarters.ravel()[patches.patch_places(grid) + location], expected)


@pytest.mark.parametrize("shape", [(2, 16), (37, 91), (240, 320), (540, 962)])
def test_thumbnails_are_block_means(shape):
    frames, factor = noise(0, 2, *shape), thumbnails.reduction(shape)
    found = thumbnails.thumbnails(frames)[1]
    planes = block_means(frames.luma[1], factor), *(block_means(plane, factor // 2) for plane in frames.chroma[1])
    for ours, plane in zip(found, planes, strict=True):
        assert np.array_equal(ours, np.floor(plane + 0.5)[: ours.shape[0], : ours.shape[1]])


@kernel
def blurred(picture, radius, spare):
    blur(picture, radius, spare)


@pytest.mark.parametrize("radius", [1, 3, 7])
def test_blur_is_a_box_filter(radius):
    picture = grain(0, (CELL, CELL), 0.5)
    expected = ndimage.uniform_filter(picture, 2 * radius + 1, mode="nearest")
    blurred(picture.ravel(), radius, np.empty((CELL, 2 * CELL), np.float32))
    assert np.allclose(picture, expected, atol=1e-5)


def test_first_distances_are_from_the_median():
    quarters = np.random.default_rng(0).integers(0, 256, (9, patches.QUARTER_VALUES, 48), np.uint8)
    found = np.zeros((9, 48), np.float32)
    first.add_distances(quarters, found, np.empty((9, 16), np.float32))
    weights = np.repeat([1, patches.COLOUR_WEIGHT], [16, 8])[:, None]
    assert np.allclose(found, np.square(weights * (quarters - np.median(quarters, axis=0))).sum(axis=1))


def learned_colours():
    """One cell of noisy background, with an object in a third of the samples."""
    random = np.random.default_rng(0)
    background = random.uniform(60, 160, (3, AREA)) + random.normal(0, [[5], [2], [2]], (30, 3, AREA))
    samples = background.round().astype(np.uint8)
    samples[:10, 0] += 80
    model = ColourModel(Grid(0, 0, 1, 1), 8)
    model.learn(samples, Scene(contrast=40.0, unrest=3.0))
    return model, samples


def test_first_moments_are_those_of_the_background():
    model, samples = learned_colours()
    clean = samples[10:].astype(float)
    assert np.allclose(model.moments[0, :3], clean.mean(axis=0), atol=1e-3)
    assert np.allclose(model.moments[0, 3], clean[:, 0].var(axis=0), atol=1e-2)
    assert np.allclose(model.moments[0, 4], clean[:, 1:].var(axis=0).mean(axis=0), atol=1e-2)


def test_surprise_is_within_a_quarter_of_a_bit():
    model, samples = learned_colours()
    sample = (samples[-1] + np.random.default_rng(1).normal(0, [[12], [4], [4]], (3, AREA))).astype(np.uint8)
    supports, weights, bandwidth = model.expansion
    apart = (sample - supports.transpose(1, 2, 0, 3).reshape(8, 3, AREA).astype(float)) / bandwidth
    value = (weights.swapaxes(0, 1).reshape(8, AREA) * np.exp(-0.5 * np.square(apart).sum(axis=1))).sum(axis=0)
    expected = np.minimum(-np.log2(value), 255 / STEPS_PER_BIT)
    assert np.ptp(expected) > 20
    assert np.abs(model.surprise(sample, np.zeros(1, np.intp)) / STEPS_PER_BIT - expected).max() < 0.25


@seeded
@given(seeds, sides, sides, st.floats(0.05, 0.95))
def test_objects_are_connected_pieces(seed, height, width, density):
    masks = np.random.default_rng(seed).random((5, height, width)) < density
    expected = []
    for t, mask in enumerate(masks):
        labels, _ = ndimage.label(mask, np.ones((3, 3)))
        for y, x in ndimage.value_indices(labels, ignore_value=0).values():
            expected.append((t + 7, y.min(), x.min(), y.max() + 1, x.max() + 1, len(y), y.mean(), x.mean()))
    found = objects.measure(masks, np.arange(7, 12))
    assert len(found) == len(expected)
    assert np.allclose(found.tolist(), expected, atol=0.01)


def cleaned(evidence):
    """Smooth, close, threshold, judge each piece and fill its holes."""
    rules, binomial = cleanup.RULES, np.outer(*[[1, 4, 6, 4, 1]] * 2)
    surprise, novelty, edge = evidence // 32, evidence // 4 % 8, evidence % 4
    smooth = ndimage.correlate(np.pad(surprise, 12).astype(int), binomial) // 32
    score = ndimage.grey_closing(smooth, 7)[12:-12, 12:-12]
    candidates = score >= round(rules.outline * 56)
    labels, count = ndimage.label(candidates, np.ones((3, 3)))
    above, below = (candidates[(np.arange(len(score)) + by).clip(0, len(score) - 1)] for by in (-3, 3))
    rim = ~(above & below & ndimage.minimum_filter(candidates, (1, 7), mode="nearest"))
    gaps, _ = ndimage.label(np.pad(~candidates, 1, constant_values=True))
    gaps, inherited = gaps[1:-1, 1:-1], np.zeros_like(score)
    for piece in (labels == label for label in range(1, count + 1)):
        appeared, vanished = (np.count_nonzero(edge[piece & rim] == kind) for kind in (2, 1))
        mass = (surprise * novelty.astype(int) ** 4)[piece].sum() / 7
        needed = rules.mass * np.clip(piece.sum(), rules.least_size, rules.full_size) / rules.full_size
        needed *= max(np.count_nonzero(piece & rim) ** 2 / (144 * piece.sum()), 1)
        value = np.clip(128 + rules.per_doubling * np.log2((mass + 1e-3) / needed), 64, 255)
        if vanished > rules.ghost * appeared or appeared < rules.least_edges * np.count_nonzero(piece & rim):
            value = 64
        score[piece] = value = max(int(value), inherited[ndimage.binary_dilation(piece)].max())
        for gap in np.unique(gaps[ndimage.binary_fill_holes(piece) & ndimage.binary_dilation(piece) & ~piece]):
            if np.count_nonzero(hole := gaps == gap) <= rules.hole * piece.sum():
                score[hole] = inherited[hole] = value
    return score


@seeded
@given(seeds, st.integers(30, 150), st.integers(30, 150), shifts)
def test_clean_up(seed, height, width, shift):
    shape, random = (height, width), np.random.default_rng(seed)
    surprise = (7 - 9 * abs(grain(seed, shape, 7) - 1)).clip(0, 7).astype(np.uint8)  # rings and bands
    novelty = (4 + 2 * grain(seed + 1, shape, 9)).clip(0, 7).astype(np.uint8)
    edge = np.where(grain(seed + 2, shape, 9) + random.normal(size=shape) > -0.5, 2, 1) * (random.random(shape) < 0.2)
    evidence = ((32 * surprise + 4 * novelty + edge) * (surprise > 0)).astype(np.uint8)
    watched = grain(seed + 3, shape, 9) > -1.5
    earlier = np.full(shape, 255, np.uint8)  # must leave no trace
    found = cleanup.score_objects(np.stack([earlier, evidence]), conditions_with(shift, 2), watched)[1]
    assert np.abs(found - cleaned(ndimage.shift(evidence, shift, order=0) * watched)).max() <= 1


def test_the_survey_recovers_shake_and_light():
    video, random = ground(60, (200, 280)), np.random.default_rng(0)
    moves, gains = random.integers(-10, 11, (60, 2)), np.linspace(1, 1.3, 60)
    moves[:5] = 0
    for picture, move, gain in zip(video, moves, gains, strict=True):
        picture[:] = np.roll(picture, move, (1, 2))
        picture[0] = 16 + gain * (picture[0] - 16)
    small = thumbnails.thumbnails(film(video))
    _, found = survey(None, small, thumbnails.reduction((200, 280)), np.arange(60) / 25, np.zeros(60, bool))
    assert np.abs(found["shift"] - moves).max() <= 1
    assert np.allclose(found["gain"][:, 0] * (16 + 104 * gains) + found["offset"][:, 0], 120, atol=2)
    assert not found["restart"][1:].any()
    assert not found["relearning"][20:].any()  # at first, the blur of shifted thumbnails is taken for a change


def test_a_cpu_without_wide_vectors_gives_the_same_masks(tmp_path):
    code = "import sys; from tests.models.test_invariants import *; np.save(sys.argv[1], in_one_piece('fused').mask)"
    generic = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "mask"], env=generic, cwd=Path(__file__).parents[2], check=True
    )
    expected = detect(eventful_frames(), 10).mask
    assert np.count_nonzero(np.load(tmp_path / "mask.npy") != expected) < 0.005 * expected.sum()


def test_after_the_rehearsal_no_kernel_is_left_to_compile():
    code = """
import numba.core.caching
from dynbg_batch.models.adaptive import rehearsal
from dynbg_batch.video.convert import Converter
from tests.models.test_invariants import in_one_piece
rehearsal.texture(), rehearsal.colour(), rehearsal.whole_frames(), Converter.compile()
numba.core.caching.Cache.load_overload = None
in_one_piece("fused")
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)
