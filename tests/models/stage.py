"""Generated footage as arrays, and the detector's four steps in a plain loop."""

import numpy as np
from scipy import ndimage

from dynbg_batch.models.data import Detection, Frames
from dynbg_batch.models.detector import Detector
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.settings import Settings
from dynbg_batch.video.scenes import Scene

SHAPE = 96, 128
RED, YELLOW = (81, 90, 240), (210, 16, 146)  # as Y, U and V
_TO_YUV = np.array([[0.257, 0.504, 0.098], [-0.148, -0.291, 0.439], [0.439, -0.368, -0.071]], np.float32)


def grain(seed, shape=SHAPE, size=1.5):
    """Smooth noise with unit spread."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), size, mode="wrap")
    return (noise / noise.std()).astype(np.float32)


def ground(count, shape=SHAPE, seed=0):
    """A still, textured scene: floats (time, 3, height, width) of Y, U and V."""
    luma = 120 + 14 * grain(seed, shape) + 18 * grain(seed + 1, shape, 8)
    picture = np.stack([luma, 112 + 4 * grain(seed + 2, shape, 6), 122 + 4 * grain(seed + 3, shape, 6)])
    return np.repeat(picture[None], count, axis=0)


def water(count, rate=25, shape=SHAPE, seed=0):
    pictures = np.stack(list(Scene(count, shape, rate, seed, noise=0).pictures()))
    return np.einsum("cr,tyxr->tcyx", _TO_YUV, pictures, order="C") + np.float32([16, 128, 128])[:, None, None]


def paint(video, lefts, top=50, size=(20, 28), colour=RED):
    """Draw a flat box whose left edge in frame t is `lefts[t]`, or nowhere for NaN. Gives where it is."""
    truth = np.zeros(video[:, 0].shape, bool)
    for t, left in enumerate(lefts):
        if np.isfinite(left):
            truth[t, top : top + size[0], max(round(left), 0) : max(round(left) + size[1], 0)] = True
    np.moveaxis(video, 1, -1)[truth] = colour
    return truth


def crossing(count, enters, leaves, width=SHAPE[1]):
    return np.interp(np.arange(count), [enters, leaves], [-28, width], left=np.nan, right=np.nan)


def film(video, noise=1.5, seed=0):
    """What a camera makes of it: noise, 8 bits, and chroma at half size."""
    random = np.random.default_rng(seed)
    luma, chroma = video[:, 0], video[:, 1:, ::2, ::2]
    luma = (luma + noise * random.standard_normal(luma.shape, np.float32)).clip(16, 235)
    chroma = (chroma + (chroma != 128) * noise / 2 * random.standard_normal(chroma.shape, np.float32)).clip(16, 240)
    return Frames(luma.round().astype(np.uint8), chroma.round().astype(np.uint8))


def detect(frames, rate=25, tile=4096, batch=10_000, damaged=None, **settings):
    """Each batch starts from the saved state of the one before, as a task does."""
    count, *shape = frames.luma.shape
    layout = Layout(Settings(**settings), tuple(shape), tuple(shape))
    detector, starts = Detector(layout), range(0, count, batch)
    seconds, damaged = np.arange(count) / rate, np.zeros(count, bool) if damaged is None else damaged

    state, surveyed = None, []
    for start in starts:
        part = slice(start, start + batch)
        small = detector.thumbnails(frames.between(start, start + batch))
        state, found = detector.survey(state, small, seconds[part], damaged[part])
        surveyed.append(found)
    conditions = np.concatenate(surveyed)

    scores = np.zeros(frames.luma.shape, np.uint8)
    for each in layout.tiles(tile):
        state, seen = None, Frames(*map(np.copy, frames.crop(each.padded)))
        for start in starts:
            model, length = detector.tile_model(each, state), min(batch, count - start)
            ahead = conditions[start : start + length + layout.lookahead]
            scored = model.advance(ahead, lambda t, seen=seen: seen.between(t, t + batch), length)
            scores[start : start + length, *each.core.slices], state = scored, model.state()
    parts = [detector.detect(scores[start : start + batch], conditions[start : start + batch]) for start in starts]
    return Detection(*map(np.concatenate, zip(*parts, strict=True)))


def f_measure(mask, truth):
    return 2 * (mask & truth).sum() / (mask.sum() + truth.sum())
