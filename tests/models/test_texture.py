"""Dynamic textures from Python."""

from dataclasses import replace

import numpy as np
import pytest

from dynbg_batch import DynamicTexture, OnlineTexture
from tests.models import dtm_reference as reference
from tests.models.dtm_reference import difference

TRUE = reference.random_system(np.random.default_rng(0), 24, 4)
CLIP = reference.sample(TRUE, np.random.default_rng(1), 3000)


def as_system(t):
    return reference.System(
        t.mean.ravel(), t.basis, t.transition, t.state_noise, t.initial_mean, t.initial_covariance, t.noise
    )


@pytest.mark.parametrize("window", [None, 2, 5])
def test_fit_is_the_papers_least_squares(window):
    fitted = DynamicTexture.fit(CLIP[:80].reshape(80, 4, 6), 4, window)
    expected = reference.least_squares(reference.windows(CLIP[:80], window or 80), 4)
    assert difference(as_system(fitted), expected) < 1e-10


def test_online_equals_batch_after_any_frames():
    online, seen = OnlineTexture(), 0
    for count in (8, 1, 1, 30, 1):
        online.add(CLIP[seen : seen + count])
        seen += count
        assert difference(as_system(online.estimate(4)), reference.least_squares(CLIP[None, :seen], 4)) < 1e-8


@pytest.mark.parametrize(("window", "frames", "unit"), [(5, 5, 1), (5, 1, 1), (5, 30, 1e-6), (None, 5, 1e5)])
def test_the_likelihood_equals_the_dense_gaussian_one(window, frames, unit):
    fitted, volume = DynamicTexture.fit(CLIP[:200] * unit, 4, window), CLIP[300 : 300 + frames] * unit
    assert fitted.log_likelihood(volume) == pytest.approx(-reference.cost(as_system(fitted), volume), rel=1e-5)


def test_the_likelihood_holds_for_a_basis_that_is_not_orthonormal():
    system = replace(TRUE, C=np.random.default_rng(2).normal(size=TRUE.C.shape))
    texture = DynamicTexture(system.mean, system.C, system.A, system.Q, system.r, system.mu, system.S)
    volume = texture.synthesize(6, seed=0, observation_noise=True)
    assert texture.log_likelihood(volume) == pytest.approx(-reference.cost(system, volume), rel=1e-5)


def test_frames_out_of_order_are_less_likely():
    fitted = DynamicTexture.fit(CLIP[:500], 4)
    assert fitted.log_likelihood(CLIP[600:620]) > fitted.log_likelihood(CLIP[620:600:-1]) + 50


def test_synthetic_video_has_the_dynamics_of_the_system_that_was_learned():
    fitted = DynamicTexture.fit(CLIP.reshape(-1, 4, 6), 4)
    video = fitted.synthesize(3000, seed=2, observation_noise=True)
    assert video.shape == (3000, 4, 6)
    again = as_system(DynamicTexture.fit(video, 4))
    turn = TRUE.C.T @ again.C
    assert np.abs(turn @ again.A @ turn.T - TRUE.A).max() < 0.08
    assert video.std(0).ravel() == pytest.approx(CLIP.std(0), rel=0.15)
    np.testing.assert_array_equal(fitted.synthesize(9, seed=2), fitted.synthesize(9, seed=2))


def test_a_growing_or_a_frozen_clip_gives_finite_results():
    growing = DynamicTexture.fit(1.2 ** np.arange(30)[:, None] * np.arange(6), 2)
    assert np.isfinite(growing.synthesize(10_000, seed=0)).all()
    frozen = DynamicTexture.fit(np.full((20, 3, 3), 7, np.uint8), 2)
    assert frozen.synthesize(3) == pytest.approx(7)
    assert -np.inf < frozen.log_likelihood(np.full((5, 3, 3), 8)) < frozen.log_likelihood(np.full((5, 3, 3), 7))


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: DynamicTexture.fit(CLIP[:5]), "from 1 to 4 states, not 10"),
        (lambda: DynamicTexture.fit("water.mp4"), "array of numbers"),
        (lambda: DynamicTexture.fit(CLIP * np.nan), "finite"),
        (lambda: DynamicTexture.fit(CLIP).log_likelihood(np.zeros((5, 7, 7))), r"shape \(24,\)"),
        (lambda: OnlineTexture().estimate(), "at least 2 frames"),
        (lambda: OnlineTexture().add(np.zeros((1, 240, 320))), "at most 4096"),
    ],
)
def test_bad_input_is_refused_with_the_cause(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
