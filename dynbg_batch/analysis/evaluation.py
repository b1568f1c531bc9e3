"""Masks and scores against per-pixel labels, by CDnet's rule. Arrays in, figures out."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

BACKGROUND, SHADOW, OUTSIDE, UNKNOWN, FOREGROUND = 0, 50, 85, 170, 255
"""CDnet's labels. Shadow is scored as background; outside and unknown are not scored."""


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


class Curve(NamedTuple):
    """An ROC curve from (0, 0) to (1, 1), straight between its points."""

    false: np.ndarray  # positive rates
    true: np.ndarray

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.true, self.false))

    def false_positive_rate_at(self, true_positive_rate: float) -> float:
        """Where the curve first reaches that height."""
        if not 0 < true_positive_rate <= 1:
            raise ValueError(f"a true-positive rate must be above 0 and at most 1, not {true_positive_rate}")
        step = np.argmax(self.true >= true_positive_rate) + np.array([-1, 0])
        return float(np.interp(true_positive_rate, self.true[step], self.false[step]))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Counts of labelled pixels, which add up. A figure whose denominator is zero is NaN."""

    frames: int
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int
    histograms: np.ndarray | None = None  # (2, 256): background and foreground pixels with each score

    def __add__(self, other: Evaluation) -> Evaluation:
        return Evaluation(
            self.frames + other.frames,
            self.true_positives + other.true_positives,
            self.false_positives + other.false_positives,
            self.false_negatives + other.false_negatives,
            self.true_negatives + other.true_negatives,
            None if self.histograms is None or other.histograms is None else self.histograms + other.histograms,
        )

    @property
    def precision(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def f_measure(self) -> float:
        """Zero where nothing was labelled and nothing found."""
        hits = 2 * self.true_positives
        return hits / max(hits + self.false_positives + self.false_negatives, 1)

    @property
    def false_positive_rate(self) -> float:
        return _ratio(self.false_positives, self.false_positives + self.true_negatives)

    @property
    def roc(self) -> Curve | None:
        """The rates as the least foreground score falls from 256 to 0.

        There is no curve without scores, or without both background and foreground labels.
        """
        if self.histograms is None or not self.histograms.any(axis=1).all():
            return None
        reached = np.cumulative_sum(self.histograms[:, ::-1], axis=1, include_initial=True)
        return Curve(*reached / reached[:, -1:])

    @property
    def auc(self) -> float:
        return math.nan if (roc := self.roc) is None else roc.area

    def false_positive_rate_at(self, true_positive_rate: float) -> float:
        return math.nan if (roc := self.roc) is None else roc.false_positive_rate_at(true_positive_rate)

    def figures(self, true_positive_rate: float = 0.9) -> dict[str, Any]:
        """Everything as JSON's types, with None for what is not defined."""
        counts = ["frames", "true_positives", "false_positives", "false_negatives", "true_negatives"]
        ratios = ["precision", "recall", "f_measure", "false_positive_rate", "auc"]
        numbers = {name: getattr(self, name) for name in counts + ratios}
        numbers |= {"tpr": true_positive_rate, "fpr_at_tpr": self.false_positive_rate_at(true_positive_rate)}
        curve = None if (roc := self.roc) is None else {"fpr": roc.false.tolist(), "tpr": roc.true.tolist()}
        return {name: None if math.isnan(value) else value for name, value in numbers.items()} | {"roc": curve}


def _resized(pictures: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """By nearest neighbour."""
    for axis in (1, 2):
        if (old := pictures.shape[axis]) != (new := shape[axis]):
            pictures = pictures.take(((np.arange(new) + 0.5) * old / new).astype(int), axis)
    return pictures


def compare(masks: ArrayLike, labels: ArrayLike, scores: ArrayLike | None = None) -> Evaluation:
    """Score masks (time, y, x) against labels that are boolean, or CDnet's. `scores` are uint8, like the masks.

    Masks of another size than the labels are resized to them.
    """
    masks, labels = np.asarray(masks), np.asarray(labels)
    if masks.ndim != 3 or labels.ndim != 3 or len(masks) != len(labels):
        raise ValueError(f"masks {masks.shape} and labels {labels.shape} must be (time, y, x), and equally long")
    if labels.dtype == bool:
        foreground, background = labels, ~labels
    else:
        foreground, background = labels == FOREGROUND, labels <= SHADOW
    found = _resized(masks.astype(bool, copy=False), labels.shape)
    hits, false = int(np.count_nonzero(found & foreground)), int(np.count_nonzero(found & background))
    missed, rejected = int(np.count_nonzero(foreground)) - hits, int(np.count_nonzero(background)) - false
    histograms = None
    if scores is not None:
        scores = np.asarray(scores)
        if scores.dtype != np.uint8 or scores.shape != masks.shape:
            raise ValueError(f"scores must be uint8 and of the masks' shape, not {scores.dtype} {scores.shape}")
        histograms = np.zeros((2, 256), np.int64)
        for score, *classes in zip(_resized(scores, labels.shape), background, foreground, strict=True):
            histograms += [np.bincount(score[pixels], minlength=256) for pixels in classes]
    return Evaluation(len(labels), hits, false, missed, rejected, histograms)
