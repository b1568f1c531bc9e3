"""One dynamic texture, for use from Python: fit it, score volumes with it, and synthesize video from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dynbg_batch.models.data import Floats
from dynbg_batch.models.dtm import kalman
from dynbg_batch.models.dtm.matrices import vectors
from dynbg_batch.models.dtm.state import Mixtures, Sizes, allocate, matrices_of
from dynbg_batch.models.jit import kernel
from dynbg_batch.models.lanes import LANES

_LEAST_NOISE = 1e-9  # of the state's variance; a clip that n directions explain fully would give r = 0


@kernel
def _filter(mixtures: Mixtures, states: Floats, out: Floats) -> None:
    record, work = vectors(mixtures.records)[0, 0], vectors(mixtures.work)
    kalman.prepare_filter(record, mixtures.sizes, work)
    kalman.score(record, mixtures.sizes, vectors(states), vectors(out), work)


def as_frames(clip: ArrayLike, shape: tuple[int, ...] | None = None) -> np.ndarray:
    frames = np.asarray(clip)
    if frames.ndim < 2 or not frames.size or frames.dtype.kind not in "buif":
        raise ValueError(f"frames must be an array of numbers (time, ...), not {frames.dtype} of shape {frames.shape}")
    if shape is not None and frames.shape[1:] != shape:
        raise ValueError(f"the model's frames have the shape {shape}, and these {frames.shape[1:]}")
    if not np.isfinite(frames).all():
        raise ValueError("frames must be finite")
    return frames.astype(np.float64)


def check_states(states: int, frames: int, values: int) -> None:
    if frames < 2:
        raise ValueError(f"dynamics need at least 2 frames, not {frames}")
    if not 1 <= states <= min(frames - 1, values):
        most = min(frames - 1, values)
        raise ValueError(f"{frames} frames of {values} values allow from 1 to {most} states, not {states}")


@dataclass(frozen=True, eq=False)
class DynamicTexture:
    """x(t) = A x(t-1) + N(0, Q) and y(t) = C x(t) + mean + N(0, r I), from x(1) ~ N(μ, S)."""

    mean: np.ndarray  # shaped like a frame
    basis: np.ndarray  # C (m, n)
    transition: np.ndarray  # A
    state_noise: np.ndarray  # Q
    noise: float  # r
    initial_mean: np.ndarray  # μ
    initial_covariance: np.ndarray  # S

    @classmethod
    def fit(cls, clip: ArrayLike, states: int = 10, window: int | None = 5) -> Self:
        """Batch least squares on frames (time, ...), pooled over all runs of `window` frames as in (45).

        With `window=None` the clip is one sequence, as in (8) to (19). Then S = 0, which suits no other volume.
        """
        frames = as_frames(clip)
        length, shape = len(frames), frames.shape[1:]
        check_states(states, length, math.prod(shape))
        if window is not None and window < 2:
            raise ValueError(f"a window needs at least 2 frames, not {window}")
        window = min(window or length, length)
        starts = np.full(length - window + 1, 1 / (length - window + 1))
        shares, pair_shares = np.convolve(starts, np.ones(window)), np.convolve(starts, np.ones(window - 1))

        centred = frames.reshape(length, -1)
        mean = shares @ centred / window
        centred -= mean
        _, singular_values, directions = np.linalg.svd(centred * np.sqrt(shares)[:, None], full_matrices=False)
        basis = directions[:states].T.copy()
        path = centred @ basis
        earlier, later = (part * np.sqrt(pair_shares)[:, None] for part in (path[:-1], path[1:]))
        transition = np.linalg.lstsq(earlier, later, rcond=1e-7)[0].T
        surprises, first = later - earlier @ transition.T, path[: len(starts)]
        return cls(
            mean.reshape(shape),
            basis,
            transition,
            state_noise=surprises.T @ surprises / (window - 1),
            noise=float(np.sum(singular_values[states:] ** 2) / (window * len(mean))),
            initial_mean=first.mean(axis=0),
            initial_covariance=(first - first.mean(axis=0)).T @ (first - first.mean(axis=0)) / len(first),
        )

    @classmethod
    def from_snapshot(cls, snapshot: Mapping[str, Any], row: int, column: int, component: int | None = None) -> Self:
        """One location of a stored snapshot; by default its heaviest component, which is its background.

        A grey model's frames are square patches. A colour model's are flat: the luma square, then U and V.
        """
        weights = _snapshot_array(snapshot, "weight")[row, column]
        component = int(np.argmax(np.asarray(weights))) if component is None else component
        if not weights[component] > 0:
            raise ValueError(f"row {row}, column {column} of the snapshot has no model in component {component}")
        names = "mean", "basis", "transition", "state_noise", "noise", "initial_mean", "initial_covariance"
        mean, basis, transition, state_noise, noise, *initial = (
            np.asarray(_snapshot_array(snapshot, name)[row, column, component], np.float64) for name in names
        )
        side = math.isqrt(mean.size)
        mean = mean.reshape(side, side) if side**2 == mean.size else mean
        return cls(mean, basis.T, transition, state_noise, float(noise), *initial)

    def log_likelihood(self, volume: ArrayLike) -> float:
        """log p of frames (time, ...), by the detector's Kalman filter."""
        return self._orthonormal()._log_likelihood(volume)

    def _orthonormal(self) -> Self:
        """The same system in coordinates in which C'C = I, as it is in a fitted one."""
        basis, turn = np.linalg.qr(self.basis)
        return replace(
            self,
            basis=basis,
            transition=turn @ self.transition @ np.linalg.pinv(turn),
            state_noise=turn @ self.state_noise @ turn.T,
            initial_mean=turn @ self.initial_mean,
            initial_covariance=turn @ self.initial_covariance @ turn.T,
        )

    def _log_likelihood(self, volume: ArrayLike) -> float:
        centred = (as_frames(volume, self.mean.shape) - self.mean).reshape(-1, self.mean.size)
        length, states = len(centred), len(self.transition)
        noise = max(self.noise, _LEAST_NOISE * np.trace(self.initial_covariance + self.state_noise), 1e-30)
        path = centred @ self.basis
        residual = np.sum((centred - path @ self.basis.T) ** 2) / noise

        # The filter sees only the n coordinates, in units in which r is 1.
        mixtures, unit = allocate(Sizes(states, states, states, length, 1), 1, length), math.sqrt(noise)
        component = matrices_of(mixtures.records[0, 0], mixtures.sizes)
        component.weight[:] = component.noise[:] = 1
        component.basis[:] = np.eye(states)[..., None]
        component.transition[:] = self.transition[..., None]
        component.state_noise[:] = self.state_noise[..., None] / noise
        component.initial_mean[:] = self.initial_mean[..., None] / unit
        component.initial_covariance[:] = self.initial_covariance[..., None] / noise
        out = np.zeros((4, 1, LANES), np.float32)
        _filter(mixtures, (path / unit).astype(np.float32)[..., None].repeat(LANES, axis=2), out)
        within = float(out[kalman.DISTANCE, 0, 0]) + float(out[kalman.LOG_DETERMINANT, 0, 0])
        return -0.5 * (within + float(residual) + centred.size * math.log(2 * math.pi * noise))

    def stabilized(self) -> Self:
        """With A scaled down, if need be, so that no mode grows. Least squares does not promise that."""
        radius = np.abs(np.linalg.eigvals(self.transition)).max()
        return replace(self, transition=self.transition * 0.99 / radius) if radius >= 1 else self

    def synthesize(self, frames: int, seed: Any = None, observation_noise: bool = False) -> np.ndarray:
        """New frames (time, ...) from the stabilized system, as floats in the units of the frames that it learned."""
        if frames < 1:
            raise ValueError(f"frames must be at least 1, not {frames}")
        random, transition = np.random.default_rng(seed), self.stabilized().transition
        path = random.multivariate_normal(0 * self.initial_mean, self.state_noise, frames, check_valid="ignore")
        path[0] = random.multivariate_normal(self.initial_mean, self.initial_covariance, check_valid="ignore")
        for t in range(1, frames):
            path[t] += transition @ path[t - 1]
        video = (path @ self.basis.T).reshape(frames, *self.mean.shape) + self.mean
        return random.normal(video, math.sqrt(self.noise)) if observation_noise else video


def _snapshot_array(snapshot: Mapping[str, Any], name: str) -> Any:
    if "dtm_weight" not in snapshot:
        raise ValueError("this snapshot holds no dynamic textures: it takes the model 'fused' or 'dtm'")
    if snapshot["dtm_weight"].ndim != 3:
        raise ValueError("choose one snapshot, as in snapshots.isel(time=-1)")
    return snapshot[f"dtm_{name}"]


def synthesize(snapshot: Mapping[str, Any], frames: int, seed: Any = None) -> np.ndarray:
    """Grey uint8 video (time, y, x) of a snapshot's background: its locations' luma patches, side by side.

    Each patch moves on its own. Ignored locations are black.
    """
    weights = np.asarray(_snapshot_array(snapshot, "weight"))
    loaded = {name: np.asarray(snapshot[name]) for name in snapshot if name.startswith("dtm_")}
    values, random = loaded["dtm_mean"].shape[-1], np.random.default_rng(seed)
    side = math.isqrt(values if math.isqrt(values) ** 2 == values else values * 2 // 3)
    rows, columns, _ = weights.shape
    video = np.zeros((frames, rows, side, columns, side), np.uint8)
    for row, column in np.argwhere((weights > 0).any(axis=2)):
        patches = DynamicTexture.from_snapshot(loaded, row, column).synthesize(frames, random).reshape(frames, -1)
        video[:, row, :, column] = patches[:, : side**2].round().clip(0, 255).reshape(frames, side, side)
    return video.reshape(frames, rows * side, columns * side)
