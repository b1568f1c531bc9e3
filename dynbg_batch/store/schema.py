"""The variables that a group of results holds."""

from enum import IntEnum
from math import prod
from typing import Any, NamedTuple

import numpy as np

from dynbg_batch.store.arrays import Array

FORMAT = 1

HEAT_CELL = 8
"""The side of the squares in which `heat` counts, in analysed pixels."""

_KB, _MB = 2**10, 2**20


class Quality(IntEnum):
    OK = 0
    DAMAGED = 1
    RELEARNING = 2


class Variable(NamedTuple):
    dimensions: str
    dtype: str
    description: str
    chunk_bytes: int = 256 * _KB
    shard_chunks: int = 64

    def layout(self, row_shape: tuple[int, ...]) -> Array:
        fitting = max(self.chunk_bytes // (prod(row_shape) * np.dtype(self.dtype).itemsize), 1)
        return Array(tuple(self.dimensions.split()), self.dtype, row_shape, fitting, self.shard_chunks)


VARIABLES = {
    "time": Variable("time", "int64", "when the frame was recorded, in UTC"),
    "seconds": Variable("time", "float64", "seconds from the first frame of its file"),
    "quality": Variable("time", "uint8", "whether the frame could be judged"),
    "area": Variable("time", "int32", "foreground pixels"),
    "objects": Variable("time", "int32", "number of objects"),
    "mask": Variable("time y x", "bool", "foreground", 8 * _MB, 1024),
    "score": Variable("time y x", "uint8", "evidence of foreground, from which the mask follows", 4 * _MB, 32),
    "luma": Variable("time y x", "uint8", "Y of the analysed frame, in video range", 4 * _MB, 16),
    "chroma": Variable("time uv uv_y uv_x", "uint8", "U and V of the analysed frame, at half size", 2 * _MB, 16),
    "object_frame": Variable("object", "int64", "index on time of the object's frame"),
    "object_box": Variable("object edge", "int32", "top, left, bottom, right; the last two are exclusive"),
    "object_area": Variable("object", "int32", "pixels"),
    "object_centre": Variable("object y_x", "float32", "centre of mass"),
    "heat": Variable("block heat_y heat_x", "uint32", "foreground pixels in each 8x8 square, summed over a block"),
    "heat_rows": Variable("block first_stop", "int64", "the block's range of indices on time"),
    "picture_frame": Variable("picture", "int64", "index on time of the picture's frame"),
    "picture_scene": Variable("picture", "bool", "whether it shows the scene, as opposed to activity"),
    "picture_size": Variable("picture", "int32", "bytes that it takes in picture_bytes"),
    "picture_bytes": Variable("byte", "uint8", "the pictures' JPEG files, end to end", shard_chunks=32),
    "snapshot_frame": Variable("snapshot", "int64", "index on time of the last frame that the model had seen"),
    "watched": Variable("y x", "bool", "the pixels that were analysed"),
    "regions": Variable("region y x", "bool", "the regions that the attribute `regions` names"),
}

_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "time": {"units": "microseconds since 1970-01-01", "calendar": "proleptic_gregorian"},
    "quality": {"flag_values": list(Quality), "flag_meanings": " ".join(flag.name.lower() for flag in Quality)},
    "mask": {"coordinates": "seconds"},
}


def snapshot_variable(dimensions: tuple[str, ...], dtype: np.dtype) -> Variable:
    """Each model chooses what its snapshots hold. The names of these variables begin with `snapshot_`."""
    return Variable(" ".join(("snapshot", *dimensions)), dtype.name, "", 1, 4)


def attributes(name: str) -> dict[str, Any]:
    described = {"long_name": VARIABLES[name].description} if name in VARIABLES else {}
    return described | _ATTRIBUTES.get(name, {})


def sum_cells(counts: np.ndarray) -> np.ndarray:
    """The sums of an image over the squares of `heat`."""
    for axis, side in enumerate(counts.shape):
        counts = np.add.reduceat(counts, np.arange(0, side, HEAT_CELL), axis=axis)
    return counts
