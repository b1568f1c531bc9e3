"""The parts of the papers' experiments, at a small size."""

import numpy as np
import pytest

from benchmarks.papers import baselines, dtm, mixtures, silk
from benchmarks.papers.footage import Clip, encoded


def test_every_method_of_table_1_finds_a_boat(scene):
    frames = encoded(scene.pictures(0, 70))
    clip = Clip(frames.between(0, 40), frames.between(40, 70), scene.truths()[40:70] * np.uint8(255))
    curves = dtm.curves(clip, stride=8, thresholds=dtm.THRESHOLDS[::5])
    assert {"GMM", "PCA", "DT", "DTM1", "DTM3", "DTM1x", "DTM3x"} <= curves.keys()
    assert all(0.7 < curve.area <= 1 for curve in curves.values())


def test_the_best_threshold_makes_the_mistakes_that_it_reports():
    runs = mixtures.runs(range(2), 6, "jumping", separable=True)
    scores = baselines.kernel_density(runs.samples, bandwidth=8, past=20)[mixtures.WARM_UP :]
    count, threshold = silk.fewest_mistakes(scores, runs.foreground)
    assert count == ((scores > threshold) != runs.foreground).sum()
    assert count == min(((scores > level) != runs.foreground).sum() for level in scores.ravel())
    assert runs.foreground.mean() == pytest.approx(mixtures.FOREGROUND_SHARE, abs=0.015)
