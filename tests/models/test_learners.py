"""ILK and SILK on vectors, against the paper."""

import numpy as np
import pytest
from scipy.optimize import minimize

from dynbg_batch import ILK, SILK
from tests.models import silk_paper_reference as reference


def samples(count, dimensions=2, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, dimensions)) + rng.choice([-2, 2], (count, 1))


def gram(a, b, bandwidth=1.0):
    return reference.kernel(a[:, None], b[None], bandwidth)


@pytest.mark.parametrize(("buffer", "dimensions"), [(None, 2), (20, 2), (5, 1), (20, 7)])
def test_values_and_labels_follow_the_paper(buffer, dimensions):
    x, bandwidth = samples(200, dimensions), np.linspace(1, 2, dimensions)
    options = {"damping": 0.03, "cutoff": 0.4, "threshold": 0.7}
    learner = SILK(bandwidth, buffer=buffer, **options) if buffer else ILK(bandwidth, **options)
    foreground, loss, value = map(np.concatenate, zip(learner.process(x[:77]), learner.process(x[77:]), strict=True))
    expected = reference.run(x[:, None], bandwidth, 0.03, 0.4, buffer)[0][:, 0]
    np.testing.assert_allclose(value, expected, atol=2e-4)
    np.testing.assert_allclose(loss, 1 - 0.97 * expected, atol=2e-4)
    np.testing.assert_array_equal(foreground, 1 - 0.97 * expected > 0.7)
    np.testing.assert_allclose(learner.value(x), gram(x, learner.supports, bandwidth) @ learner.weights, atol=1e-4)


def test_the_implicit_update_minimizes_the_risk():
    damping, cutoff, cases = 0.1, 0.6, set()
    x = np.array([[0, 0], [2, 0], [0.1, 0], [1, 0.1], [2, 0.1], [1, 0], [0.1, 0.1], [1.9, 0], [1, 0.2], [0.9, 0]])
    learner = ILK(1.0, damping=damping, cutoff=cutoff)
    learner.process(x[:1])
    for sample in x[1:]:
        points, before = np.vstack([learner.supports, sample]), np.append(learner.weights, 0)
        K = gram(points, points)

        def risk(free, K=K, before=before):  # (2); the last variable is the hinge loss
            weights, change = free[:-1], free[:-1] - before
            return change @ K @ change / 2 + damping / (1 - damping) * weights @ K @ weights / 2 + cutoff * free[-1]

        hinge = {"type": "ineq", "fun": lambda free, K=K: [free[-1], free[-1] - 1 + K[-1] @ free[:-1]]}
        best = minimize(risk, np.append(before, 1), method="SLSQP", constraints=hinge, tol=1e-14)
        learner.process([sample])
        np.testing.assert_allclose(learner.value(points), K @ best.x[:-1], atol=1e-4)
        new = learner.weights[-1] if len(learner.weights) == len(points) else 0
        cases.add("zero" if new == 0 else "clipped" if np.isclose(new, (1 - damping) * cutoff) else "between")
    assert cases == {"zero", "between", "clipped"}


def test_silk_equals_ilk_until_its_buffer_fills():
    x = samples(60)
    full, sparse = ILK(1.0).process(x).value, SILK(1.0, buffer=20).process(x).value
    np.testing.assert_array_equal(sparse[:21], full[:21])
    assert (sparse[25:] < full[25:]).all()


@pytest.mark.parametrize(("damping", "cutoff", "buffer"), [(0.3, 1.0, 5), (0.2, 0.1, 20), (0.5, 0.01, 3)])
def test_the_truncation_error_stays_within_the_bound_of_lemma_2_3(damping, cutoff, buffer):
    x = samples(120) / 10
    computed = reference.run(x[:, None], 1.0, damping, cutoff, buffer)[1][:, 0]
    bound, learner, errors = (
        cutoff * (1 - damping) ** (buffer + 1) / damping,
        SILK(1.0, damping=damping, cutoff=cutoff, buffer=buffer),
        [],
    )
    for t in range(len(x)):
        learner.process(x[t : t + 1])
        points = np.vstack([x[: t + 1], learner.supports])
        weights = np.concatenate([computed[: t + 1] * (1 - damping) ** np.arange(t, -1, -1), -learner.weights])
        errors.append(np.sqrt(max(weights @ gram(points, points) @ weights, 0)))
    assert bound / 5 < max(errors) <= bound


def test_large_offsets_and_plain_numbers_lose_nothing():
    x = samples(50, 1)
    np.testing.assert_allclose(SILK(1).process(x[:, 0] + 1e9).value, SILK(1).process(x).value, atol=1e-5)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: ILK(1).process(np.zeros(20_001)), "at most 20000"),
        (lambda: SILK(0), "bandwidth"),
        (lambda: SILK(1, damping=1), "damping"),
        (lambda: SILK([1, 2]).process(np.zeros((4, 3))), "2 bandwidths"),
        (lambda: SILK(1).process([[0, np.nan]]), "finite"),
        (lambda: SILK(1).process(np.zeros((2, 2, 2))), "time, dimensions"),
    ],
)
def test_bad_input_is_refused_with_the_cause(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
