"""The whole-frame step before the tiles: camera shake, changes of light, and changes of scene.

Each thumbnail is compared with a running reference picture. What a shift and a gain explain is undone for the
models. When most of the picture stays unexplained, the scene has changed, and the models start again.
"""

from typing import NamedTuple

import numpy as np

from dynbg_batch.models.data import CONDITIONS, Bytes, Floats, State
from dynbg_batch.models.jit import helper, inline, kernel
from dynbg_batch.models.lanes import LANES, Vector, clip, lane_sum, load, minimum, splat, store, where
from dynbg_batch.models.layout import MAX_SHIFT

_REFERENCE_SECONDS = 8.0  # how quickly the reference follows the scene
_LIGHT_SECONDS = 60.0  # how quickly it takes on a change of light, which the models then follow
_CLEARLY_BETTER = 0.7  # a camera at rest has moved only if a shift cuts the mismatch to this share
_SUDDENLY_WORSE = 1.3  # a mismatch that grows by this much in one frame may be a jolt
_SHAKING_SECONDS = 2.0  # for this long afterwards the best shift is taken as it comes
_POSE_SECONDS = 15.0  # the mean shift over this long is where the camera now points
_LARGEST_POSE = 6  # in pixels; further off, the models start again there
_CHANGED_SHARE = 0.7  # of the picture's informative blocks
_CHANGE_SECONDS = 1.0  # a change of scene is waited out for this long, in case it passes
_LARGEST_GAIN = 1.6  # beyond this, clipping and noise differ too much for the old models
_BLOCK_ROWS = 8
_BORDER = MAX_SHIFT // 2 + 2

_MEMORY = np.dtype(
    [
        ("frames", "i8"),
        ("learned", "i8"),  # frames in the reference
        ("seconds", "f8"),
        ("shift", "i8", 2),
        ("mismatch", "f8"),  # at the latest frame's best shift
        ("shaken_at", "f8"),
        ("pose_since", "f8"),
        ("pose", "f8", 2),  # the shift, integrated over time
        ("normal_at", "f8"),
        ("gain", "f8", 3),  # of the frame relative to the reference, like `offset`
        ("offset", "f8", 3),
        ("noise", "f8", 3),
        ("contrast", "f8"),
    ]
)


_Match = tuple[float, int, int]  # the mismatch at a shift down and right


class _Pictures(NamedTuple):
    reference: Floats  # (3, rows, columns rounded up to whole vectors)
    spread: Floats  # the usual distance from the reference
    steady: Floats  # the weight of each place in the search for a shift: water and leaves say little
    inside: Floats  # (rows, columns): 1 where the picture is watched
    bordered: Bytes  # the current thumbnail, with its edges repeated
    aligned: Floats


@inline
def _shifted(bordered: Bytes, channel: int, row: int, column: int, down: float, right: float) -> Vector:
    top, left = int(down + _BORDER), int(right + _BORDER)
    low, far = down + _BORDER - top, right + _BORDER - left
    y, x = row + top, column + left
    above = load(bordered, channel, y, x) * (1 - far) + load(bordered, channel, y, x + 1) * far
    below = load(bordered, channel, y + 1, x) * (1 - far) + load(bordered, channel, y + 1, x + 1) * far
    return above * (1 - low) + below * low


@helper
def _try_shift(pictures: _Pictures, memory: np.void, factor: int, down: int, right: int, best: _Match) -> _Match:
    """This shift, if edges agree better. Differences between neighbours ignore the light; the cap ignores objects."""
    reference, gain, cap = pictures.reference, memory["gain"][0], 0.25 * memory["contrast"]
    rows, columns = pictures.inside.shape
    total = splat(0)
    for x in range(0, columns, LANES):
        above = _shifted(pictures.bordered, 0, 0, x, down / factor, right / factor) - gain * load(reference, 0, 0, x)
        for y in range(1, rows):
            here = _shifted(pictures.bordered, 0, y, x, down / factor, right / factor) - gain * load(reference, 0, y, x)
            apart = minimum(abs(here - above), cap) + minimum(abs(here - memory["offset"][0]), cap)
            total += apart * load(pictures.steady, y, x)
            above = here
    mismatch = lane_sum(total)
    return (mismatch, down, right) if mismatch < best[0] else best


@helper
def _descend(pictures: _Pictures, memory: np.void, factor: int, start: _Match) -> _Match:
    best, step = start, factor
    while step:
        _, down, right = start = best
        for y, x in ((down - step, right), (down + step, right), (down, right - step), (down, right + step)):
            if max(abs(y), abs(x)) <= MAX_SHIFT:
                best = _try_shift(pictures, memory, factor, y, x, best)
        if best[0] == start[0]:
            step //= 2
    return best


@helper
def _find_shift(pictures: _Pictures, memory: np.void, factor: int) -> None:
    down, right = memory["shift"][0], memory["shift"][1]
    at_rest = _try_shift(pictures, memory, factor, down, right, (np.inf, down, right))
    best = _descend(pictures, memory, factor, at_rest)
    if best[0] > _SUDDENLY_WORSE * memory["mismatch"]:  # a jolt too large to follow downhill
        reach = MAX_SHIFT // factor * factor
        for down in range(-reach, reach + 1, factor):
            for right in range(-reach, reach + 1, factor):
                best = _try_shift(pictures, memory, factor, down, right, best)
        best = _descend(pictures, memory, factor, best)
    jolted = at_rest[0] > 2 * memory["mismatch"] and best[0] < np.sqrt(_CLEARLY_BETTER) * at_rest[0]
    now, memory["mismatch"] = memory["seconds"], best[0]
    if jolted or best[0] < _CLEARLY_BETTER * at_rest[0]:
        memory["shaken_at"] = now
    if best[0] < at_rest[0] and now - memory["shaken_at"] < _SHAKING_SECONDS:
        memory["shift"][0], memory["shift"][1] = best[1:]


@helper
def _fit_light(pictures: _Pictures, memory: np.void, channel: int) -> None:
    """Fit frame = gain · reference + offset, by least squares that gives little weight to objects."""
    rows, columns = pictures.inside.shape
    black = 128.0 if channel else 16.0
    gain, offset, noise = memory["gain"][channel], memory["offset"][channel], memory["noise"][channel]
    for _ in range(8):
        n = r = f = rr = rf = ee = splat(0)
        for y in range(rows):
            for x in range(0, columns, LANES):
                reference, frame = load(pictures.reference, channel, y, x), load(pictures.aligned, channel, y, x)
                error = frame - gain * reference - offset
                weight = load(pictures.inside, y, x) / (1 + error * error * (0.25 / noise**2))
                weight *= weight
                reference, frame = reference - black, frame - black
                n, r, f = n + weight, r + weight * reference, f + weight * frame
                rr, rf = rr + weight * reference * reference, rf + weight * reference * frame
                ee += weight * error * error
        count = lane_sum(n)
        mean_r, mean_f, error = lane_sum(r) / count, lane_sum(f) / count, lane_sum(ee) / count
        # A flat or restless scene cannot tell gain from offset, and then light is taken to multiply.
        plain = memory["gain"][0] if channel else (mean_f + 4) / (mean_r + 4)
        doubt = 25 + 50 * error
        before = gain * (mean_r + black) + offset
        gain = (lane_sum(rf) / count - mean_r * mean_f + doubt * plain) / (lane_sum(rr) / count - mean_r**2 + doubt)
        gain = min(max(gain, 0.1), 10.0)
        offset = mean_f + black - gain * (mean_r + black)
        earlier, noise = noise, 0.5 + 1.5 * np.sqrt(error)
        if abs(mean_f + black - before) < 0.3 and noise < 1.3 * earlier:
            break
    memory["gain"][channel], memory["offset"][channel], memory["noise"][channel] = gain, offset, noise


@inline
def _corrected(pictures: _Pictures, memory: np.void, channel: int, y: int, x: int) -> Vector:
    return (load(pictures.aligned, channel, y, x) - memory["offset"][channel]) * (1 / memory["gain"][channel])


@helper
def _scene_changed(pictures: _Pictures, memory: np.void) -> bool:
    rows, columns = pictures.inside.shape
    least = 1 + 0.08 * memory["contrast"]
    changed = informative = 0.0
    colour_then = colour_now = area = splat(0)
    for top in range(0, rows, _BLOCK_ROWS):
        for x in range(0, columns, LANES):
            size = unexplained = texture = splat(0)
            for y in range(top, min(top + _BLOCK_ROWS, rows)):
                inside, reference = load(pictures.inside, y, x), load(pictures.reference, 0, y, x)
                apart = abs(_corrected(pictures, memory, 0, y, x) - reference)
                telling = least + 3 * load(pictures.spread, y, x)
                size, unexplained = size + inside, unexplained + where(apart > telling, inside, 0)
                texture += where(abs(reference - load(pictures.reference, 0, top, x)) > telling, inside, 0)
                for channel in (1, 2):
                    colour_then += inside * abs(load(pictures.reference, channel, y, x) - 128)
                    colour_now += inside * abs(load(pictures.aligned, channel, y, x) - 128)
            weight = lane_sum(size)
            area += size
            if lane_sum(unexplained) > 0.3 * weight:
                changed += weight
            elif lane_sum(texture) < 0.15 * weight:
                weight *= 0.25  # an empty sky, or open water, looks the same from a knocked camera
            informative += weight
    then, now = lane_sum(colour_then) / lane_sum(area), lane_sum(colour_now) / lane_sum(area)
    infrared_switch = max(then, now) > 4 * min(then, now) + 1
    return infrared_switch or (memory["learned"] > 3 and changed > _CHANGED_SHARE * informative)


@helper
def _learn(pictures: _Pictures, memory: np.void, elapsed: float) -> None:
    rows, columns = pictures.inside.shape
    memory["learned"] += 1
    first = memory["learned"] == 1
    rate = max(1 / memory["learned"], min(elapsed / _REFERENCE_SECONDS, 0.25))
    light_rate = min(elapsed / _LIGHT_SECONDS, 0.05)
    restless = 1 / (1 + 0.05 * memory["contrast"]) ** 2
    n = total = squares = splat(0)
    for y in range(rows):
        for x in range(0, columns, LANES):
            spread = load(pictures.spread, y, x)
            reach = splat(255) if first else 0.2 * memory["contrast"] + 3 * spread
            for channel in range(3):
                reference, frame = load(pictures.reference, channel, y, x), _corrected(pictures, memory, channel, y, x)
                apart = clip(frame - reference, -reach, reach)
                reference += rate * apart + light_rate * (load(pictures.aligned, channel, y, x) - frame)
                store(reference, pictures.reference, channel, y, x)
                if channel == 0:
                    spread = splat(0) if first else spread + rate * (abs(apart) - spread)
                    inside = load(pictures.inside, y, x)
                    store(spread, pictures.spread, y, x)
                    store(inside / (1 + spread * spread * restless), pictures.steady, y, x)
                    n, total, squares = n + inside, total + inside * reference, squares + inside * reference * reference
    count = lane_sum(n)
    memory["contrast"] = np.sqrt(max(lane_sum(squares) / count - (lane_sum(total) / count) ** 2, 0.0) + 4)


@helper
def _align(pictures: _Pictures, memory: np.void, factor: int) -> None:
    rows, columns = pictures.inside.shape
    down, right = memory["shift"][0] / factor, memory["shift"][1] / factor
    for channel in range(3):
        for y in range(rows):
            for x in range(0, columns, LANES):
                store(_shifted(pictures.bordered, channel, y, x, down, right), pictures.aligned, channel, y, x)


@helper
def _recentre(memory: np.void, elapsed: float) -> bool:
    """Measure shifts from where the camera now points, if that is far from where it did."""
    pose, shift, period = memory["pose"], memory["shift"], memory["seconds"] - memory["pose_since"]
    pose[0] += shift[0] * elapsed
    pose[1] += shift[1] * elapsed
    if period < _POSE_SECONDS:
        return False
    down, right = round(pose[0] / period), round(pose[1] / period)
    pose[:], memory["pose_since"] = 0, memory["seconds"]
    if max(abs(down), abs(right)) <= _LARGEST_POSE:
        return False
    shift[0] = min(max(shift[0] - down, -MAX_SHIFT), MAX_SHIFT)
    shift[1] = min(max(shift[1] - right, -MAX_SHIFT), MAX_SHIFT)
    return True


@helper
def _look(pictures: _Pictures, memory: np.void, factor: int, found: np.void) -> None:
    now = found["seconds"]
    elapsed, memory["seconds"] = now - memory["seconds"], now
    restart = memory["learned"] == 0
    if not restart:
        _find_shift(pictures, memory, factor)
        _align(pictures, memory, factor)
        for channel in range(3):
            _fit_light(pictures, memory, channel)
        same_light = 1 / _LARGEST_GAIN < memory["gain"][0] < _LARGEST_GAIN
        found["relearning"] = not same_light or _scene_changed(pictures, memory)
        if not found["relearning"]:
            memory["normal_at"] = now
        restart = now - memory["normal_at"] > _CHANGE_SECONDS
        if restart:
            memory["shift"][:], memory["shaken_at"] = 0, -np.inf
        else:
            restart = _recentre(memory, elapsed)
    if restart:
        found["restart"], found["relearning"] = True, False
        memory["learned"], memory["normal_at"], memory["pose_since"], memory["mismatch"] = 0, now, now, np.inf
        memory["pose"][:], memory["gain"][:], memory["offset"][:], memory["noise"][:] = 0, 1, 0, 2
        _align(pictures, memory, factor)
    if not found["relearning"]:
        _learn(pictures, memory, 0.0 if restart else elapsed)


@kernel
def _survey(pictures: _Pictures, memories: np.ndarray, bordered: Bytes, factor: int, conditions: np.ndarray) -> None:
    memory = memories[0]
    for t in range(len(conditions)):
        found = conditions[t]
        found["index"] = memory["frames"]
        memory["frames"] += 1
        if not found["damaged"]:
            reference, spread, steady, inside, _, aligned = pictures
            _look(_Pictures(reference, spread, steady, inside, bordered[t], aligned), memory, factor, found)
        found["shift"][0], found["shift"][1] = memory["shift"][0], memory["shift"][1]
        found["contrast"], found["unrest"] = memory["contrast"], memory["noise"][0] / memory["gain"][0]
        for channel in range(3):
            found["gain"][channel] = 1 / memory["gain"][channel]
            found["offset"][channel] = -memory["offset"][channel] / memory["gain"][channel]


def survey(
    state: State | None, thumbnails: Bytes, factor: int, seconds: np.ndarray, damaged: np.ndarray
) -> tuple[State, np.ndarray]:
    """The conditions of the next frames, and the state after them."""
    count, _, rows, columns = thumbnails.shape
    width = -(-columns // LANES) * LANES
    if state is None:
        memory = np.zeros(1, _MEMORY)
        memory["gain"], memory["shaken_at"] = 1, -np.inf
        state = {
            "memory": memory.view(np.uint8),
            "reference": np.zeros((3, rows, width), np.float32),
            "spread": np.zeros((rows, width), np.float32),
            "steady": np.zeros((rows, width), np.float32),
        }
    state = {name: array.copy() for name, array in state.items()}
    inside = np.zeros((rows, width), np.float32)
    inside[:, :columns] = 1
    conditions = np.zeros(count, CONDITIONS)
    conditions["seconds"], conditions["damaged"] = seconds, damaged
    edges = [(0, 0), (0, 0), (_BORDER, _BORDER), (_BORDER, _BORDER + width - columns)]
    bordered = np.pad(thumbnails, edges, mode="edge")
    aligned = np.empty_like(state["reference"])
    pictures = _Pictures(state["reference"], state["spread"], state["steady"], inside, bordered[0], aligned)
    _survey(pictures, state["memory"].view(_MEMORY), bordered, factor, conditions)
    return state, conditions
