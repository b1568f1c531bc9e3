"""A dynamic texture from a stream of frames, by the recursion of (42) in float64."""

import numpy as np
from numpy.typing import ArrayLike

from dynbg_batch.models.paper.texture import DynamicTexture, as_frames, check_states

MOST_VALUES = 4096
"""The statistics are m x m."""


class OnlineTexture:
    """After any frames, `estimate()` equals `DynamicTexture.fit(those frames, window=None)`, though none is kept.

    The paper takes the mean as given. Here sums are kept about the first frame, and moved to the mean when needed.
    """

    def __init__(self) -> None:
        self.seen = 0

    def _begin(self, first: np.ndarray) -> None:
        if first.size > MOST_VALUES:
            raise ValueError(
                f"exact statistics take frames of at most {MOST_VALUES} values, not {first.size}: "
                "use a patch, or DynamicTexture.fit"
            )
        self._first = first.copy()
        self._sum, self._last = np.zeros((2, first.size))
        self._all, self._lag = np.zeros((2, first.size, first.size))

    def add(self, frames: ArrayLike) -> None:
        """Take in the next frames (time, ...): one, or many."""
        given = as_frames(frames, self._first.shape if self.seen else None)
        if not self.seen:
            self._begin(given[0])
        new = (given - self._first).reshape(len(given), -1)
        self._sum += new.sum(axis=0)
        self._all += new.T @ new
        self._lag += new.T @ np.vstack([self._last, new[:-1]])
        self._last, self.seen = new[-1], self.seen + len(new)

    def estimate(self, states: int = 10) -> DynamicTexture:
        """(20) and (43)."""
        check_states(states, self.seen, self._first.size if self.seen else 0)
        mean = self._sum / self.seen
        first, last = -mean, self._last - mean
        whole = self._all - self.seen * np.outer(mean, mean)
        lag = self._lag - np.outer(self._sum, mean) - np.outer(mean, self._sum - self._last)
        lag += (self.seen - 1) * np.outer(mean, mean)

        variances, directions = np.linalg.eigh(whole)
        basis = directions[:, ::-1][:, :states].copy()
        whole, lag, first, last = basis.T @ whole @ basis, basis.T @ lag @ basis, first @ basis, last @ basis
        transition = lag @ np.linalg.pinv(whole - np.outer(last, last), rcond=1e-13, hermitian=True)
        return DynamicTexture(
            self._first + mean.reshape(self._first.shape),
            basis,
            transition,
            state_noise=(whole - np.outer(first, first) - transition @ lag.T) / (self.seen - 1),
            noise=max(float(variances[:-states].sum()), 0) / (self.seen * len(mean)),
            initial_mean=first,
            initial_covariance=np.zeros((states, states)),
        )
