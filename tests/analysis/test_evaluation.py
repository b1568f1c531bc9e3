"""The scoring rule, and reading labels."""

import numpy as np
import pytest
from PIL import Image
from scipy.stats import mannwhitneyu

from dynbg_batch.analysis.evaluation import compare
from dynbg_batch.analysis.labels import open_labels

TRUTH = np.random.default_rng(0).random((12, 6, 8)) < 0.3


def test_shadow_is_background_and_unknown_pixels_are_not_scored():
    labels = np.uint8([[[255, 255, 255, 255, 255, 0, 50, 0, 50, 0, 0, 85, 170]]])
    found = compare([[[1, 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, 1, 1]]], labels)
    assert (found.precision, found.recall, found.false_positive_rate) == (4 / 6, 4 / 5, 2 / 6)
    assert found.f_measure == 8 / 11


def test_the_area_is_the_chance_that_foreground_outscores_background():
    scores = (np.random.default_rng(1).integers(0, 40, TRUTH.shape) + 15 * TRUTH).astype(np.uint8)
    found = compare(scores[:5] > 30, TRUTH[:5], scores[:5]) + compare(scores[5:] > 30, TRUTH[5:], scores[5:])
    assert found.auc == pytest.approx(mannwhitneyu(scores[TRUTH], scores[~TRUTH])[0] / TRUTH.sum() / (~TRUTH).sum())
    assert found.false_positive_rate_at(found.recall) == pytest.approx(found.false_positive_rate)
    assert found.false_positive_rate_at(1) == pytest.approx((scores[~TRUTH] >= scores[TRUTH].min()).mean())


def test_figures_without_a_denominator_are_none():
    nothing = np.zeros((1, 2, 2), np.uint8)
    figures = compare(nothing, nothing, nothing).figures()
    assert [figures[name] for name in ("precision", "recall", "auc", "roc")] == [None] * 4
    assert figures["f_measure"] == figures["false_positive_rate"] == 0


def palette(truth):
    image = Image.fromarray(truth.astype(np.uint8))
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


@pytest.mark.parametrize(
    "picture",
    [
        Image.fromarray,
        palette,
        lambda truth: Image.fromarray(truth.astype(np.uint8)),
        lambda truth: Image.fromarray(truth * np.uint16(65535)),
        lambda truth: Image.fromarray(truth[..., None] * np.uint8([0, 0, 255])),
        lambda truth: Image.fromarray(np.where(truth[..., None], 255, [255, 255, 255, 0]).astype(np.uint8)),
    ],
    ids=["1-bit", "palette", "0 and 1", "16-bit", "blue", "transparent"],
)
def test_mask_images_are_read_in_natural_order_however_they_were_saved(picture, tmp_path):
    for t, truth in enumerate(TRUTH):
        picture(truth).save(tmp_path / f"mask {t}.PNG")
    (tmp_path / "._mask 0.PNG").write_text("a Mac's")
    labels = open_labels(tmp_path, 12)
    np.testing.assert_array_equal([labels.picture(i) for i in range(12)], TRUTH * 255)


@pytest.fixture
def cdnet(tmp_path):
    (tmp_path / "groundtruth").mkdir()
    for t, truth in enumerate(TRUTH):
        Image.fromarray(truth * np.uint8(255)).save(tmp_path / f"groundtruth/gt{t + 1:06}.png")
    Image.fromarray(np.tile(np.arange(8) < 5, (6, 1))).convert("RGB").save(tmp_path / "ROI.bmp")
    (tmp_path / "temporalROI.txt").write_bytes(b"\xef\xbb\xbf3 10\r\n")
    return tmp_path


@pytest.mark.parametrize("inner", ["", "groundtruth"])
def test_a_cdnet_folder_is_limited_to_its_region_and_frames(cdnet, inner):
    labels = open_labels(cdnet / inner, 12)
    assert labels.frames.tolist() == list(range(2, 10))
    np.testing.assert_array_equal(labels.picture(0), np.where(np.arange(8) < 5, TRUTH[2] * 255, 85))


def test_a_few_numbered_masks_label_the_frames_that_they_name(tmp_path):
    for number in (3, 11):
        Image.fromarray(TRUTH[number]).save(tmp_path / f"cam2_{number}.png")
    assert open_labels(tmp_path, 12, numbered_from=1).frames.tolist() == [2, 10]
    with pytest.raises(ValueError, match="2 mask images, and the video has 12 frames"):
        open_labels(tmp_path, 12)


@pytest.mark.parametrize(
    ("spoil", "frames", "cause"),
    [
        (lambda folder: None, 11, "numbered 1 to 12, but the video's 11 frames"),
        (lambda folder: (folder / "groundtruth/gt000005.png").unlink(), 12, "lacks labels for 1 of frames 3 to 10"),
        (lambda folder: (folder / "temporalROI.txt").write_text("3 20"), 12, "runs to frame 20"),
        (lambda folder: (folder / "temporalROI.txt").write_text("all"), 12, "should hold two numbers"),
        (lambda folder: (folder / "temporalROI.txt").unlink(), 13, "first for 13"),
        (lambda folder: Image.new("L", (4, 3)).save(folder / "ROI.bmp"), 12, "ROI.bmp is 4 x 3"),
        (lambda folder: Image.new("L", (4, 3)).save(folder / "groundtruth/gt000004.png"), 12, "gt000004.png is 4 x 3"),
        (lambda folder: Image.new("L", (8, 6), 2).save(folder / "groundtruth/gt000004.png"), 12, r"values \[2\]"),
        (lambda folder: (folder / "groundtruth/gt000004.png").write_text(""), 12, "cannot be read as an image"),
    ],
)
def test_labels_that_do_not_fit_are_refused_with_the_cause(cdnet, spoil, frames, cause):
    spoil(cdnet)
    with pytest.raises(ValueError, match=cause):
        open_labels(cdnet, frames).picture(1)
