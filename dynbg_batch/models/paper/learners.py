"""ILK and SILK on any sequence of vectors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynbg_batch.models import silk
from dynbg_batch.models.data import Floats
from dynbg_batch.models.lanes import LANES

MOST_ILK_SAMPLES = 20_000

_GROWTH = 16


def with_room(model: silk.Expansion) -> silk.Expansion:
    """The same expansion with a free place at every location, so that the next update drops nothing.

    Places fill in order, so the last one tells. Free places add exact zeros, whatever their number.
    """
    if not model.weights[:, -1].any():
        return model
    supports, weights = (
        np.insert(part, [part.shape[1]] * _GROWTH, 0, axis=1) for part in (model.supports, model.weights)
    )
    return model._replace(supports=supports, weights=weights)


class Judgement(NamedTuple):
    """One entry for each sample, made before the sample was learned."""

    foreground: np.ndarray  # L > ε
    loss: np.ndarray  # L = 1 - (1 - τ) f(x)
    value: np.ndarray  # f(x)


def _as_vectors(samples: ArrayLike) -> np.ndarray:
    vectors = np.asarray(samples, np.float64)
    if vectors.ndim not in (1, 2) or 0 in vectors.shape[1:]:
        raise ValueError(f"samples must be (time,) or (time, dimensions), not {vectors.shape}")
    if not np.isfinite(vectors).all():
        raise ValueError("samples must be finite")
    return vectors if vectors.ndim == 2 else vectors[:, None]


class SILK:
    """Sparse implicit online learning with a Gaussian kernel, exp(-½ ‖(x - y) / bandwidth‖²).

    `bandwidth` is one number, or one for each dimension. `damping` is the paper's τ, `cutoff` its C, `threshold` its ε
    and `buffer` its N.
    """

    def __init__(
        self,
        bandwidth: ArrayLike,
        *,
        damping: float = 0.01,
        cutoff: float = 0.05,
        threshold: float = 0.95,
        buffer: int = 20,
    ) -> None:
        self.bandwidth = np.asarray(bandwidth, np.float64)
        if self.bandwidth.ndim > 1 or not (np.isfinite(self.bandwidth) & (self.bandwidth > 0)).all():
            raise ValueError(f"bandwidth must be a positive number, or one for each dimension, not {bandwidth!r}")
        for name, value, fits, rule in [
            ("damping", damping, 0 <= damping < 1, "at least 0 and below 1"),
            ("cutoff", cutoff, cutoff > 0, "positive"),
            ("threshold", threshold, threshold < 1, "below 1, which is the greatest loss"),
            ("buffer", buffer, buffer >= 1, "at least 1"),
        ]:
            if not fits:
                raise ValueError(f"{name} must be {rule}, not {value}")
        self.damping, self.cutoff, self.threshold, self.buffer = float(damping), float(cutoff), threshold, buffer
        self.seen = 0
        self._begin(np.zeros(self.bandwidth.size))

    def _begin(self, origin: np.ndarray) -> None:
        if self.bandwidth.size not in (1, len(origin)):
            raise ValueError(f"there are {self.bandwidth.size} bandwidths for samples of {len(origin)} dimensions")
        self._origin = origin.copy()  # the kernels work in float32, which would lose small changes of large values
        self._model = silk.Expansion.empty(self.buffer, np.ones((len(origin), LANES), np.float32), np.float32)

    def _scaled(self, vectors: np.ndarray) -> Floats:
        if vectors.shape[1] != len(self._origin):
            raise ValueError(f"these samples have {vectors.shape[1]} dimensions, and earlier ones {len(self._origin)}")
        return ((vectors - self._origin) / self.bandwidth).astype(np.float32)

    def _make_room(self) -> None:
        """The buffer stays as it is: a new weight replaces the lightest one."""

    def process(self, samples: ArrayLike) -> Judgement:
        """Judge and then learn each of (time, dimensions) samples in turn, going on from earlier calls."""
        vectors = _as_vectors(samples)
        values, pace = np.zeros(len(vectors)), np.ones(LANES, np.float32)
        if len(vectors) and not self.seen:
            self._begin(vectors[0])
        for t, vector in enumerate(self._scaled(vectors) if len(vectors) else ()):
            sample = vector[:, None].repeat(LANES, axis=1)
            value = silk.evaluate(self._model, sample)
            self._make_room()
            silk.update(self._model, sample, value, pace, self.damping, self.cutoff)
            values[t] = value[0]
        self.seen += len(vectors)
        loss = 1 - (1 - self.damping) * values
        return Judgement(loss > self.threshold, loss, values)

    def value(self, points: ArrayLike) -> np.ndarray:
        """f at (count, dimensions) points, without learning them."""
        vectors = _as_vectors(points)
        values = np.zeros(len(vectors) + LANES)
        if self.seen:
            scaled = np.pad(self._scaled(vectors), [(0, LANES), (0, 0)])
            for t in range(0, len(vectors), LANES):
                values[t : t + LANES] = silk.evaluate(self._model, scaled[t : t + LANES].T.copy())
        return values[: len(vectors)]

    @property
    def weights(self) -> np.ndarray:
        """Those that are not zero."""
        weights = self._model.weights[0, :, 0]
        return weights[weights > 0].astype(np.float64)

    @property
    def supports(self) -> np.ndarray:
        """The sample that each weight belongs to."""
        return self._model.supports[0, self._model.weights[0, :, 0] > 0, :, 0] * self.bandwidth + self._origin


class ILK(SILK):
    """The full expansion, which keeps every sample. Its time grows with the square of their number."""

    def __init__(
        self, bandwidth: ArrayLike, *, damping: float = 0.01, cutoff: float = 0.05, threshold: float = 0.95
    ) -> None:
        super().__init__(bandwidth, damping=damping, cutoff=cutoff, threshold=threshold, buffer=_GROWTH)

    def _make_room(self) -> None:
        self._model = with_room(self._model)

    def process(self, samples: ArrayLike) -> Judgement:
        if (total := self.seen + len(_as_vectors(samples))) > MOST_ILK_SAMPLES:
            raise ValueError(f"ILK keeps every sample, so it takes at most {MOST_ILK_SAMPLES}, not {total}: use SILK")
        return super().process(samples)
