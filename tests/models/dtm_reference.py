"""The dynamic texture paper in plain NumPy and float64, one location at a time. It shares no code with the product."""

from dataclasses import dataclass

import numpy as np


@dataclass
class System:
    mean: np.ndarray
    C: np.ndarray
    A: np.ndarray
    Q: np.ndarray
    mu: np.ndarray
    S: np.ndarray
    r: float


def cost(system, volume):
    """-log p from the dense covariance of the whole volume."""
    frames, m = volume.shape
    means, covariances = [system.mu], [system.S]
    for _ in range(frames - 1):
        means.append(system.A @ means[-1])
        covariances.append(system.A @ covariances[-1] @ system.A.T + system.Q)
    dense = system.r * np.eye(frames * m)
    for t in range(frames):
        for s in range(t + 1):
            block = system.C @ np.linalg.matrix_power(system.A, t - s) @ covariances[s] @ system.C.T
            dense[t * m : (t + 1) * m, s * m : (s + 1) * m] += block
            if s < t:
                dense[s * m : (s + 1) * m, t * m : (t + 1) * m] += block.T
    error = (volume - system.mean - np.array(means) @ system.C.T).ravel()
    return 0.5 * (error @ np.linalg.solve(dense, error) + np.linalg.slogdet(2 * np.pi * dense)[1])


def least_squares(volumes, n, weights=None, mean=None):
    """Section 4.1, by SVD and pseudo-inverse, pooled over weighted volumes (count, τ, m)."""
    count, frames, m = volumes.shape
    weights = np.full(count, 1 / count) if weights is None else weights / weights.sum()
    mean = weights @ volumes.mean(1) if mean is None else mean
    root = np.sqrt(weights)[:, None, None]
    Y = (volumes - mean) * root
    C = np.linalg.svd(Y.reshape(-1, m), full_matrices=False)[2][:n].T
    X = Y @ C
    before, after = X[:, :-1].reshape(-1, n).T, X[:, 1:].reshape(-1, n).T
    A = after @ np.linalg.pinv(before)
    V = after - A @ before
    mu = (X[:, 0] * root[:, 0]).sum(0)
    r = ((Y - X @ C.T) ** 2).sum() / (frames * m)
    return System(mean, C, A, V @ V.T / (frames - 1), mu, X[:, 0].T @ X[:, 0] - np.outer(mu, mu), r)


def statistics(Y):
    """(41) of a centred volume."""
    return {
        "all": Y.T @ Y,
        "prev": Y[:-1].T @ Y[:-1],
        "next": Y[1:].T @ Y[1:],
        "lag": Y[1:].T @ Y[:-1],
        "eta": np.outer(Y[0], Y[0]),
        "xi": Y[0],
        "trace": (Y**2).sum(),
    }


class Component:
    """Six statistics as m x m matrices. With a rank, each is projected on that many directions after each change."""

    def __init__(self, volumes, n, rank=None, sigma=0.0):
        self.n, self.rank, self.sigma, self.frames = n, rank, sigma, volumes.shape[1]
        self.mean = volumes.mean((0, 1))
        each = [statistics(volume - self.mean) for volume in volumes]
        self.sums = {name: np.mean([one[name] for one in each], axis=0) for name in each[0]}
        self.estimate()

    def update(self, volume, alpha):
        self.mean = (1 - alpha) * self.mean + alpha * volume.mean(0)
        new = statistics(volume - self.mean)
        self.sums = {name: (1 - alpha) * self.sums[name] + alpha * new[name] for name in new}
        self.sigma *= 1 - alpha
        self.estimate()

    def estimate(self):
        sums, m, n = self.sums, len(self.mean), self.n
        directions = np.linalg.eigh(sums["all"])[1][:, ::-1]
        if self.rank:
            onto = directions[:, : self.rank] @ directions[:, : self.rank].T
            sums |= {name: onto @ sums[name] @ onto for name in ("all", "prev", "next", "lag", "eta")}
            sums["xi"] = onto @ sums["xi"]
        C = directions[:, :n]
        whole, prev, after, eta = (C.T @ sums[x] @ C + self.sigma * np.eye(n) for x in ("all", "prev", "next", "eta"))
        lag, mu = C.T @ sums["lag"] @ C, C.T @ sums["xi"]
        A = lag @ np.linalg.inv(prev)
        r = (sums["trace"] + m * self.sigma - np.trace(whole)) / (m * self.frames)
        self.system = System(self.mean, C, A, (after - A @ lag.T) / (self.frames - 1), mu, eta - np.outer(mu, mu), r)


class Mixture:
    """Algorithm 1."""

    def __init__(self, volumes, n, count, rank=None):
        self.n, self.rank = n, rank
        self.components = [Component(volumes, n, rank)] + [None] * (count - 1)
        self.weights = np.eye(count)[0]

    def costs(self, volume):
        return np.array([cost(one.system, volume) if one else np.inf for one in self.components])

    def update(self, volume, alpha, beta, threshold, sigma):
        costs = self.costs(volume)
        if costs.min() <= threshold or len(costs) == 1:
            k = costs.argmin()
            self.components[k].update(volume, alpha)
        else:
            k = self.weights.argmin()
            self.components[k] = Component(volume[None], self.n, self.rank, sigma)
            self.weights[k] = 0
        self.weights *= 1 - beta
        self.weights[k] += beta
        self.weights /= self.weights.sum()


def random_system(rng, m, n, noise=2.0):
    C = np.linalg.qr(rng.normal(size=(m, n)))[0]
    A = 0.85 * np.linalg.qr(rng.normal(size=(n, n)))[0]
    Q = np.diag(np.linspace(400, 100, n))
    return System(rng.uniform(80, 160, m), C, A, Q, np.zeros(n), Q / (1 - 0.85**2), noise)


def sample(system, rng, frames):
    state, video = rng.multivariate_normal(system.mu, system.S), []
    for kick in rng.multivariate_normal(np.zeros(len(system.A)), system.Q, frames):
        video.append(system.mean + system.C @ state)
        state = system.A @ state + kick
    return np.array(video) + rng.normal(0, np.sqrt(system.r), (frames, len(system.mean)))


def windows(video, frames, step=1):
    return np.array([video[t : t + frames] for t in range(0, len(video) - frames + 1, step)], np.float64)


def difference(a, b):
    """The largest relative difference between two systems, in terms that do not depend on the choice of basis."""
    a, b = (
        [s.mean, s.r, s.C @ s.C.T, *(s.C @ x @ s.C.T for x in (s.A, s.Q, s.S + np.outer(s.mu, s.mu)))] for s in (a, b)
    )
    return max(np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in zip(a, b, strict=True))
