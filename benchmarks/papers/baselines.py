"""The papers' baselines. Samples are float32 (time, locations, channels), and a higher score is more foreground."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dynbg_batch.analysis.evaluation import Curve, Evaluation
from dynbg_batch.models.data import Bytes, Floats

cv2.setNumThreads(1)


def frame_difference(samples: Floats) -> Floats:
    return np.linalg.norm(np.diff(samples, axis=0, prepend=samples[:1]), axis=2)


def mean_filter(samples: Floats, past: int = 30) -> Floats:
    means = [samples[max(t - past, 0) : max(t, 1)].mean(axis=0) for t in range(len(samples))]
    return np.linalg.norm(samples - np.array(means), axis=2)


def kernel_density(samples: Floats, bandwidth: float, past: int) -> Floats:
    """-log of the mean Gaussian kernel over the last samples (Elgammal, Harwood and Davis, with blind updates)."""
    scaled = np.ascontiguousarray(samples.mT) / np.float32(bandwidth * np.sqrt(2))
    scores = np.empty(samples.shape[:2], np.float32)
    for t in range(len(samples)):
        apart = scaled[max(t - past, 0) : max(t, 1)] - scaled[t]
        scores[t] = -np.log(np.exp(-np.minimum(np.einsum("tcl,tcl->tl", apart, apart), 60)).mean(axis=0))
    return scores


def gaussian_mixture(
    samples: Floats, threshold: float, rate: float, components: int = 5, **others: float
) -> np.ndarray:
    """OpenCV's MOG2, which is Zivkovic's mixture. It gives masks, so a curve takes one run for each threshold."""
    model = cv2.createBackgroundSubtractorMOG2(varThreshold=threshold, detectShadows=False)
    model.setNMixtures(components)
    for name, value in others.items():
        getattr(model, f"set{name}")(value)
    rates = np.maximum(rate, 1 / (2 * np.arange(1, len(samples) + 1)))  # as OpenCV's own schedule starts
    return np.array(
        [model.apply(sample[None], learningRate=now)[0] > 0 for sample, now in zip(samples, rates, strict=True)]
    )


def patch_pca(training: Bytes, frames: Bytes, stride: int, side: int = 7, components: int = 10) -> Floats:
    """The reconstruction error of each patch, on the same grid as the dynamic textures."""
    _, height, width = frames.shape
    edges = [(0, 0), *[(side // 2, side // 2 + stride)] * 2]
    windows = [sliding_window_view(np.pad(luma, edges, "edge"), (side, side), (1, 2)) for luma in (training, frames)]
    errors = []
    for row in range(stride // 2, height + stride // 2, stride):
        known, new = (part[:, row, stride // 2 :: stride].swapaxes(0, 1).astype(np.float32) for part in windows)
        known, new = (patches.reshape(*patches.shape[:2], -1) for patches in (known, new))
        mean = known.mean(axis=1, keepdims=True)
        minor = np.linalg.eigh((known - mean).mT @ (known - mean)).eigenvectors[..., :-components]
        errors.append((((new - mean) @ minor) ** 2).sum(axis=2).T)
    return np.stack(errors, axis=1).repeat(stride, axis=1).repeat(stride, axis=2)[:, :height, :width]


def as_levels(scores: Floats) -> Bytes:
    """256 levels in the same order, finest among the highest scores, for a curve like that of the stored scores."""
    edges = np.quantile(scores.ravel()[::7], 1 - np.linspace(1, 0, 257)[1:-1] ** 3)
    return np.searchsorted(edges.astype(scores.dtype), scores).astype(np.uint8)


def curve_of_runs(runs: Iterable[Evaluation]) -> Curve:
    points = sorted([(0, 0), *((run.false_positive_rate, run.recall) for run in runs), (1, 1)])
    return Curve(*np.transpose(points))
