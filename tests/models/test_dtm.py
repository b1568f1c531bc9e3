"""The dynamic texture kernels against NumPy."""

import numpy as np
import pytest

from dynbg_batch.models.dtm import algebra, kalman, mixture
from dynbg_batch.models.dtm.matrices import vectors
from dynbg_batch.models.dtm.state import Sizes, allocate, by_location
from dynbg_batch.models.jit import kernel
from dynbg_batch.models.lanes import LANES, load, splat, store
from tests.models import dtm_reference as reference
from tests.models.dtm_reference import difference

FLOOR = 1e-3


@kernel
def _learn(mixtures, patches, weights, step):
    mixture.learn(mixtures, len(mixtures.records) - 1, patches, weights, step, splat(FLOOR))


@kernel
def _update(mixtures, volume, rates):
    alpha, beta, threshold, sigma = load(rates, 0), load(rates, 1), load(rates, 2), load(rates, 3)
    mixture.update(mixtures, len(mixtures.records) - 1, volume, alpha, beta, threshold, sigma, splat(FLOOR))


@kernel
def _score(mixtures, patches, out):
    for k in range(len(out)):
        mixture.score_component(mixtures, len(mixtures.records) - 1, k, patches, out[k])


@kernel
def _eigenvectors(matrix, out, work):
    algebra.leading_eigenvectors(vectors(matrix), vectors(out), vectors(work))


@kernel
def _log(values):
    for i in range(len(values)):
        store(algebra.log(load(values, i)), values, i)


def in_lanes(arrays):
    return np.ascontiguousarray(np.stack(arrays, -1), np.float32)


def learned(sizes, patches, weights=None, step=1):
    mixtures = allocate(sizes, 1, len(patches))
    volumes = (len(patches) - sizes.frames) // step + 1
    mixtures.work[:] = np.nan  # nothing may be read before it is written
    _learn(mixtures, patches, np.ones((volumes, LANES), np.float32) if weights is None else weights, step)
    return mixtures


def update(mixtures, volume, alpha=0.16, beta=0.08, threshold=np.inf, sigma=10):
    _update(
        mixtures, volume, np.array([np.broadcast_to(x, LANES) for x in (alpha, beta, threshold, sigma)], np.float32)
    )


def scores(mixtures, patches):
    out = np.zeros((mixtures.sizes.components, 4, len(patches) - mixtures.sizes.frames + 1, LANES), np.float32)
    _score(mixtures, patches, out)
    return out


def system_of(mixtures, lane, k=0):
    c = type(parts := by_location(mixtures, lane))(*(part[k].astype(float) for part in parts))
    C = c.basis[: mixtures.sizes.states].T
    return reference.System(
        c.mean[0], C, c.transition, c.state_noise, c.initial_mean[0], c.initial_covariance, c.noise.item()
    )


def footage(m, n, frames, seed=0):
    rng = np.random.default_rng(seed)
    systems = [reference.random_system(rng, m, n) for _ in range(LANES)]
    return systems, in_lanes([reference.sample(system, rng, frames) for system in systems])


def test_the_logarithm_is_within_its_stated_error():
    values = np.geomspace(1e-20, 1e20, 1000 * LANES, dtype=np.float32).reshape(-1, LANES)
    expected = np.log(values.astype(float))
    _log(values)
    assert np.abs(values - expected).max() < 1e-5


@pytest.mark.parametrize(("size", "count"), [(1, 1), (2, 2), (7, 4), (15, 10), (12, 12), (49, 10)])
def test_eigenvectors_are_orthonormal_and_capture_the_most_variance(size, count):
    rng = np.random.default_rng(size)
    spectra = [np.zeros(size), np.ones(size), np.eye(size)[0], 0.5 ** np.arange(size), 1e6 * 0.1 ** np.arange(size)]
    for _ in range(20):
        drawn = [rng.integers(0, 3, size), *rng.exponential(size=(LANES - 6, size)) ** 3]
        turns = [
            np.linalg.qr(rng.normal(size=(size, size)))[0] if rng.random() < 0.8 else np.eye(size) for _ in range(16)
        ]
        matrices = [turn * spectrum @ turn.T for turn, spectrum in zip(turns, spectra + drawn, strict=True)]
        out = np.zeros((count, size, LANES), np.float32)
        _eigenvectors(in_lanes(matrices), out, np.full((size * (size + 6), LANES), np.nan, np.float32))
        for matrix, rows in zip(matrices, np.moveaxis(out, -1, 0), strict=True):
            np.testing.assert_allclose(rows @ rows.T, np.eye(count), atol=2e-5)
            expected = np.diag(np.linalg.eigvalsh(matrix)[::-1][:count])
            np.testing.assert_allclose(rows @ matrix @ rows.T, expected, atol=1e-5 * np.trace(matrix))


@pytest.mark.parametrize("sizes", [Sizes(49, 10, 49, 5, 1), Sizes(24, 3, 3, 2, 1), Sizes(25, 4, 7, 3, 1)], ids=str)
def test_the_fast_likelihood_equals_the_dense_gaussian_one(sizes):
    _, patches = footage(sizes.patch, sizes.states, 90)
    mixtures = learned(sizes, patches[:80])
    cost, distance, residual, log_determinant = scores(mixtures, patches[80:])[0]
    for lane in range(0, LANES, 5):
        system = system_of(mixtures, lane)
        dense = [reference.cost(system, volume) for volume in reference.windows(patches[80:, :, lane], sizes.frames)]
        np.testing.assert_allclose(cost[:, lane], dense, rtol=1e-4)
    constant = sizes.patch * sizes.frames * np.log(2 * np.pi)
    np.testing.assert_allclose(2 * cost, distance + residual + log_determinant + constant, rtol=1e-5)


@pytest.mark.parametrize(("rank", "step"), [(20, 1), (20, 4), (4, 1), (6, 4)])
def test_learning_from_weighted_volumes_equals_batch_least_squares(rank, step):
    _, patches = footage(20, 4, 120)
    weights = np.random.default_rng(1).integers(0, 3, (116 // step + 1, LANES)).astype(np.float32)
    mixtures = learned(Sizes(20, 4, rank, 4, 1), patches, weights, step)
    for lane in range(LANES):
        batch = reference.least_squares(
            reference.windows(patches[..., lane], 4, step), 4, weights[:, lane].astype(float)
        )
        assert difference(system_of(mixtures, lane), batch) < 1e-3


def test_online_equals_batch_with_decaying_weights():
    _, patches = footage(20, 4, 150)
    volumes = patches.reshape(30, 5, 20, LANES)
    volumes = volumes - volumes.mean(1, keepdims=True) + 100  # the two are equal for a given mean
    mixtures = learned(Sizes(20, 4, 20, 5, 1), volumes[0])
    for volume in volumes[1:]:
        update(mixtures, volume, alpha=0.1)
    weights = 0.9 ** np.arange(29, -1, -1) * np.r_[1, [0.1] * 29]
    for lane in range(LANES):
        batch = reference.least_squares(volumes[..., lane].astype(float), 4, weights)
        assert difference(system_of(mixtures, lane), batch) < 1e-3


@pytest.mark.parametrize("rank", [4, 16])
def test_a_known_systems_dynamics_are_recovered(rank):
    systems, patches = footage(16, 4, 4000)
    mixtures = learned(Sizes(16, 4, rank, 5, 1), patches)
    for lane, true in enumerate(systems):
        found = system_of(mixtures, lane)
        turn = true.C.T @ found.C
        assert np.abs(turn @ found.A @ turn.T - true.A).max() < 0.06
        assert np.abs(turn @ found.Q @ turn.T - true.Q).max() < 0.12 * true.Q.max()
        assert found.r == pytest.approx(true.r * 12 / 16, rel=0.05)  # (19) averages over all m directions


def test_the_approximation_approaches_the_exact_statistics_as_the_rank_grows():
    _, patches = footage(16, 12, 100)
    results = []
    for rank in (3, 6, 9, 12, 16):
        mixtures = learned(Sizes(16, 3, rank, 5, 1), patches[:40])
        for t in range(40, 95):
            update(mixtures, patches[t : t + 5], alpha=0.05)
        results.append([system_of(mixtures, lane) for lane in range(LANES)])
    errors = [np.mean(list(map(difference, systems, results[-1], strict=True))) for systems in results[:-1]]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.01 < 0.1 < errors[0]


@pytest.mark.parametrize("rank", [3, 4, 12])
def test_the_mixture_follows_algorithm_1(rank):
    (_, calm), (_, wake), (_, other) = (footage(12, 3, 90, seed) for seed in range(3))
    volumes = np.concatenate([calm[60:75], wake[:60], other[:10], other[10:20] + 60, calm[75:]]).reshape(
        -1, 5, 12, LANES
    )
    mixtures = learned(Sizes(12, 3, rank, 5, 3), calm[:60])
    lanes = range(0, LANES, 3)
    twins = {
        i: reference.Mixture(reference.windows(calm[:60, :, i], 5), 3, 3, rank if rank < 12 else None) for i in lanes
    }
    backgrounds = set()
    for volume in volumes:
        costs = scores(mixtures, volume)[:, kalman.COST, 0]
        update(mixtures, volume, 0.16, 0.08, 3000, 10)
        for lane, twin in twins.items():
            np.testing.assert_allclose(costs[:, lane], twin.costs(volume[..., lane].astype(float)), rtol=5e-3)
            twin.update(volume[..., lane].astype(float), 0.16, 0.08, 3000, 10)
            np.testing.assert_allclose(by_location(mixtures, lane).weight.ravel(), twin.weights, atol=1e-5)
            backgrounds.add(twin.weights.argmax())
    assert len(backgrounds) > 1
    assert all(twin.weights.all() for twin in twins.values())


@pytest.mark.parametrize("sizes", [Sizes(24, 4, 4, 2, 2), Sizes(9, 3, 9, 5, 3), Sizes(6, 5, 5, 3, 2)], ids=str)
def test_a_lane_depends_on_no_other_and_rests_at_zero_rates(sizes):
    _, patches = footage(sizes.patch, 3, 80)
    neighbours = patches.copy()
    neighbours[..., 1:8], neighbours[50:, :, 8:] = 16, 235
    results = []
    for video, rate in [(patches, np.r_[0.1, [0] * 15]), (neighbours, 0.1)]:
        mixtures = learned(sizes, video[:40])
        before = mixtures.records.copy()
        for t in range(40, 75):
            update(mixtures, video[t : t + sizes.frames], rate, rate, 3.0 * sizes.patch * sizes.frames)
        results.append((mixtures.records, before))
    (alone, before), (together, _) = results
    np.testing.assert_array_equal(alone[..., 0], together[..., 0])
    np.testing.assert_array_equal(alone[..., 1:], before[..., 1:])
    assert (alone[..., 0] != before[..., 0]).any()


def test_scores_do_not_depend_on_the_run_that_a_volume_is_in():
    _, patches = footage(24, 5, 60)
    mixtures = learned(Sizes(24, 5, 5, 3, 1), patches)
    singly = np.concatenate([scores(mixtures, patches[t : t + 3]) for t in range(58)], axis=2)
    np.testing.assert_array_equal(scores(mixtures, patches), singly)


@pytest.mark.parametrize("sizes", [Sizes(96, 6, 6, 3, 2), Sizes(49, 10, 49, 5, 3), Sizes(4, 4, 4, 1, 1)], ids=str)
def test_flat_frozen_and_flashing_video_stays_finite(sizes):
    rng = np.random.default_rng(0)
    video = np.zeros((400, sizes.patch, LANES), np.float32)
    video[..., 1:4] = 235
    video[..., 4:8] = rng.integers(0, 256, (sizes.patch, 4))
    video[::2, :, 8:10] = 255
    video[..., 10:12] = rng.choice([0, 255], (400, 1, 2))
    video[60:, :, 12], video[100, 0, 13] = 255, 1
    video[:70, :, 14:] = rng.choice([0, 255], (70, sizes.patch, 2))
    mixtures = learned(sizes, video[:50])
    for t in range(50, 390):
        assert np.isfinite(scores(mixtures, video[t : t + sizes.frames])[:, kalman.COST].min(0)).all()
        update(mixtures, video[t : t + sizes.frames], threshold=5.0 * sizes.patch * sizes.frames)
    assert np.isfinite(mixtures.records).all()
    for lane in range(LANES):
        C = system_of(mixtures, lane).C
        np.testing.assert_allclose(C.T @ C, np.eye(sizes.states), atol=1e-4)


@pytest.mark.parametrize("sizes", [Sizes(1, 1, 1, 1, 2), Sizes(49, 49, 49, 5, 2), Sizes(96, 6, 6, 3, 2)], ids=str)
@pytest.mark.parametrize("run", [5, 200])
def test_the_work_space_is_large_enough(sizes, run):
    patches = np.random.default_rng(0).uniform(0, 255, (run, sizes.patch, LANES)).astype(np.float32)
    mixtures = allocate(sizes, 1, run)
    room = np.full((3 * len(mixtures.work), LANES), -7, np.float32)
    fenced = mixtures._replace(work=room[: len(mixtures.work)])
    _learn(fenced, patches, np.ones((run - sizes.frames + 1, LANES), np.float32), 1)
    update(fenced, patches[: sizes.frames])
    scores(fenced, patches)
    assert (room[len(mixtures.work) :] == -7).all()
