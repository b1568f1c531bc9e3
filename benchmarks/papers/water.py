"""Generated grey water with an object on it, at the size and length of the dynamic texture paper's boat scenes."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from benchmarks.papers.footage import Clip, encoded
from dynbg_batch.analysis.evaluation import FOREGROUND, UNKNOWN
from dynbg_batch.models.data import Bytes
from dynbg_batch.video.scenes import Boat, Scene

SHAPE, TRAINING, TESTING = (120, 180), 200, 300

_WAKE_FRAMES = 100  # in which foam fades to 1/e


def _with_boundary_ignored(truths: np.ndarray) -> Bytes:
    """The paper does not score a band around each object."""
    near = ndimage.binary_dilation(truths, np.ones((1, 5, 5)))
    return np.where(truths, FOREGROUND, near * UNKNOWN).astype(np.uint8)


def _foam(truths: np.ndarray) -> np.ndarray:
    """How much of each pixel is churned: laid down along each waterline, then spreading and fading."""
    cover, covers = np.zeros(SHAPE), []
    for truth in truths:
        keel = ndimage.binary_opening(truth & ~np.roll(truth, -1, axis=0), np.ones((1, 6)))  # not the eaves
        cover = np.maximum(cover, ndimage.binary_dilation(keel, np.ones((13, 1))))
        cover = ndimage.gaussian_filter(cover, 0.45) * np.exp(-1 / _WAKE_FRAMES)
        covers.append(np.minimum(1.5 * cover, 1) * ~truth)
    return np.array(covers)


def _clip(boats: list[Boat], wake: bool, seed: int) -> Clip:
    later = tuple(replace(boat, enters=boat.enters + TRAINING, leaves=boat.leaves + TRAINING) for boat in boats)
    scene = Scene(TRAINING + TESTING, SHAPE, seed=seed, boats=later)
    video, truths = np.array(list(scene.pictures())) @ [0.299, 0.587, 0.114], scene.truths()
    if wake:
        churn = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=video.shape), (1.5, 0.8, 1.5))
        video += _foam(truths) * (190 + 30 * churn / churn.std() - video)
    frames = encoded(video.clip(0, 255).astype(np.uint8))
    return Clip(
        frames.between(0, TRAINING), frames.between(TRAINING, len(video)), _with_boundary_ignored(truths[TRAINING:])
    )


def drifting(seed: int = 1) -> Clip:
    """One small, slow boat that leaves the water as it was, in place of the paper's Bottle."""
    return _clip([Boat(0, TESTING, waterline=0.75, length=0.2, colour=(90, 110, 130))], wake=False, seed=seed)


def with_wakes(seed: int = 2) -> Clip:
    """Two fast boats that leave foam behind, in place of the paper's Boats1 and Boats2."""
    boats = [Boat(10, 110, waterline=0.85, length=0.2), Boat(130, 250, waterline=0.58, length=0.15, leftward=True)]
    return _clip(boats, wake=True, seed=seed)
