"""The objects in masks."""

import numpy as np

from dynbg_batch.models.data import OBJECT, Bytes
from dynbg_batch.models.jit import kernel
from dynbg_batch.models.lanes import rows_of
from dynbg_batch.models.runs import connect, find_runs, room_for_runs


@kernel
def _measure(mask: Bytes, runs: np.ndarray, objects: np.ndarray) -> int:
    runs = runs[: find_runs(mask, 1, runs)]
    connect(runs, 1)
    count = 0
    for number in range(len(runs)):
        run = runs[number]
        if run["piece"] == number:
            new = objects[count]
            new["top"], new["left"], new["right"], new["area"], new["y"], new["x"] = run["y"], run["start"], 0, 0, 0, 0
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


def measure(masks: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """OBJECT records of the pieces of masks (time, height, width), connected at sides or corners."""
    runs = room_for_runs(masks.shape[1:])
    objects, found = np.empty(len(runs), OBJECT), [np.empty(0, OBJECT)]
    for t in np.flatnonzero(masks.any(axis=(1, 2))):
        found.append(objects[: _measure(rows_of(masks[t].view(np.uint8)), runs, objects)].copy())
        found[-1]["frame"] = indices[t]
    return np.concatenate(found, dtype=OBJECT, casting="no")
