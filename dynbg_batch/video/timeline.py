"""From the timestamps that a file claims to times that always advance."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Seconds = NDArray[np.float64]

LONGEST_SECONDS = 30 * 86400  # no pause, and no length that a header claims, is believed beyond this

_MOST_REORDERING = 32  # H.264 and HEVC hold back at most 16 frames, of two fields each
_LEAST_STEP = 1e-4


class Timeline(NamedTuple):
    seconds: Seconds  # for each packet
    ordered: bool  # the times tell the order of display; otherwise only the decoder knows it


def timeline(pts: Seconds, dts: Seconds, keys: NDArray[np.intp], step: float, reorders: bool) -> Timeline:
    """Times for packets in the file's order. Missing stamps are NaN, `keys` are the keyframes' packets,
    `step` is a frame's usual length, and `reorders` says that frames may be shown in another order than stored.
    """
    if not np.isnan(pts).any():
        seconds = _joined(_tamed(pts, step), keys, step)
        order = np.argsort(seconds, kind="stable")
        reordering = np.abs(order - np.arange(len(order))).max()
        if reordering <= _MOST_REORDERING:
            seconds[order] = _advancing(seconds[order])
            return Timeline(seconds, bool(reordering) or not reorders)  # AVI stamps B-frames in the stored order
    stamps = pts if np.isnan(dts).all() else dts
    if len(known := np.flatnonzero(~np.isnan(stamps))):
        stamps = np.interp(np.arange(len(stamps)), known, stamps[known], left=np.nan, right=np.nan)
    steps = np.diff(stamps)
    wrong = ~(steps >= 0)  # a missing stamp, or a clock that started again
    return Timeline(_advancing(np.append(0, np.where(wrong, step, steps).cumsum())), not reorders)


def _tamed(pts: Seconds, step: float) -> Seconds:
    """Put a stamp that damage has thrown far from both of its neighbours between them."""
    before, after = pts[:-2], pts[2:]
    far = 2 * _MOST_REORDERING * np.maximum(step, np.abs(after - before))
    tame = pts.copy()
    tame[1:-1] = np.where(np.abs(pts[1:-1] - before) > far, (before + after) / 2, pts[1:-1])
    return tame


def _joined(pts: Seconds, keys: NDArray[np.intp], step: float) -> Seconds:
    """Where the clock starts again at a keyframe, as in files joined end to end, go on from the frame before."""
    earliest, latest = np.minimum.reduceat(pts, keys), np.maximum.reduceat(pts, keys)
    restarts = pts[keys[1:]] < latest[:-1] - step / 2
    shifts = np.append(0, np.where(restarts, latest[:-1] + step - earliest[1:], 0).cumsum())
    return pts + np.repeat(shifts, np.diff(keys, append=len(pts)))


def _advancing(seconds: Seconds) -> Seconds:
    """Part frames that share a stamp, and close pauses that only a damaged stamp can explain."""
    steps = np.diff(seconds, prepend=seconds[0])
    seconds = seconds - np.where(steps > LONGEST_SECONDS, steps, 0).cumsum()
    ramp = np.arange(len(seconds)) * _LEAST_STEP
    floor = np.maximum.accumulate(seconds - ramp)
    return np.where(floor > seconds - ramp, floor + ramp, seconds)
