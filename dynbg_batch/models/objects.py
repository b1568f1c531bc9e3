"""The objects in masks."""

import numpy as np

from dynbg_batch.models.data import OBJECT, Bytes
from dynbg_batch.models.jit import Input, helper, kernel
from dynbg_batch.models.runs import connect, find_runs, room_for_runs

_USUAL_MOST = 4096  # objects in a batch of frames


@helper
def _measure(mask: Bytes, frame: int, runs: np.ndarray, objects: np.ndarray) -> int:
    runs = runs[: find_runs(mask, 1, runs)]
    connect(runs, 1)
    count = 0
    for number in range(len(runs)):
        run = runs[number]
        if run["piece"] == number:
            new = objects[count]
            new["top"], new["left"], new["right"], new["area"], new["y"], new["x"] = run["y"], run["start"], 0, 0, 0, 0
            new["frame"] = frame
            run["piece"], count = count, count + 1  # from here on, the number of its object
        else:
            run["piece"] = runs[run["piece"]]["piece"]
        found, length = objects[run["piece"]], run["stop"] - run["start"]
        found["left"], found["right"] = min(found["left"], run["start"]), max(found["right"], run["stop"])
        found["bottom"] = run["y"] + 1
        found["area"] += length
        found["y"] += (run["y"] - found["y"]) * length / found["area"]
        found["x"] += ((run["start"] + run["stop"] - 1) / 2 - found["x"]) * length / found["area"]
    return count


@kernel
def _measure_frames(masks: Input, indices: Input, runs: np.ndarray, objects: np.ndarray) -> tuple[int, int]:
    """How many frames there was room for, and their number of objects."""
    frames = count = 0
    while frames < len(masks) and count + len(runs) <= len(objects):
        count += _measure(masks[frames], indices[frames], runs, objects[count:])
        frames += 1
    return frames, count


def measure(masks: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """OBJECT records of the pieces of masks (time, height, width), connected at sides or corners."""
    runs = room_for_runs(masks.shape[1:])
    objects, found = np.empty(len(runs) + _USUAL_MOST, OBJECT), [np.empty(0, OBJECT)]
    while len(masks):
        frames, count = _measure_frames(masks.view(np.uint8), indices, runs, objects)
        found.append(objects[:count].copy())
        masks, indices = masks[frames:], indices[frames:]
    return np.concatenate(found, dtype=OBJECT, casting="no")
