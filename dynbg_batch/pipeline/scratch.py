"""Where steps leave frames, scores and model state for each other.

A segment's frames are uncompressed Zarr arrays: a pair for each tile, with its halo.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numcodecs import lz4
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from dynbg_batch.models.data import Box, Bytes, Frames, Tile
from dynbg_batch.pipeline.context import Pass
from dynbg_batch.store.arrays import Array
from dynbg_batch.store.place import Data
from dynbg_batch.store.root import to_json

_ALIGNMENT = 64


def pack(arrays: Mapping[str, np.ndarray]) -> Iterator[Data]:
    """A header line and the arrays' bytes. Model state is too large for the copies and checksums of an npz file."""
    header = ascii({name: (dtype_to_descr(array.dtype), array.shape) for name, array in arrays.items()}).encode()
    parts: list[Data] = [len(header).to_bytes(8, "little") + header, *map(_bytes, arrays.values())]
    for part in parts:
        yield part
        yield bytes(-len(part) % _ALIGNMENT)


def unpack(packed: memoryview) -> dict[str, np.ndarray]:
    arrays, end = {}, 8 + int.from_bytes(packed[:8], "little")
    for name, (description, shape) in ast.literal_eval(bytes(packed[8:end]).decode()).items():
        start = end + -end % _ALIGNMENT
        arrays[name] = np.ndarray(shape, descr_to_dtype(description), packed, start)
        end = start + arrays[name].nbytes
    return arrays


def tile_name(tile: Tile) -> str:
    return f"{tile.core.top}-{tile.core.left}"


def state_folder(rows: int) -> str:
    """Holds the survey's and each tile's state after this many frames, as a checkpoint does."""
    return f"state-{rows}"


class SegmentFiles:
    """One segment's scratch. Frames and scores are stored by the batch."""

    def __init__(self, work: Pass, number: int) -> None:
        self._work, self._place, self.folder = work, work.scratch, f"segment-{number}"

    def put_frames(self, batch: int, frames: Frames) -> None:
        for tile in self._work.grid:
            for (path, array), planes in zip(self._frame_arrays(tile).items(), frames.crop(tile.padded), strict=True):
                padding = bytes((array.chunk_rows - len(planes)) * planes[0].nbytes)
                images = planes.reshape(-1, *planes.shape[-2:])  # each of a band's is in one piece, and needs no copy
                self._place.put(f"{path}/{array.key(batch)}", *map(_bytes, images), padding)

    def describe_frames(self, count: int) -> None:
        for tile in self._work.grid:
            for path, array in self._frame_arrays(tile, count).items():
                self._place.put(f"{path}/zarr.json", to_json(array.metadata({"box": tile.padded._asdict()})))

    def frames(self, tile: Tile, batch: int) -> Frames:
        """A batch of the tile's frames, with its halo. A segment's last batch is padded."""
        chunks = [(self._place.view(f"{path}/{a.key(batch)}"), a) for path, a in self._frame_arrays(tile).items()]
        return Frames(*(np.ndarray((a.chunk_rows, *a.row_shape), a.dtype, chunk) for chunk, a in chunks))

    def whole_frames(self, batch: int, start: int, stop: int) -> Frames:
        height, width = self._work.shape
        whole = Frames(*(np.empty((stop - start, *shape), np.uint8) for shape in _planes(Box(0, 0, height, width))))
        for tile in self._work.grid:
            part = self.frames(tile, batch).between(start, stop)
            for target, planes in zip(whole.crop(tile.padded), part, strict=True):
                target[:] = planes
        return whole

    def put_scores(self, tile: Tile, batch: int, scores: list[Bytes]) -> None:
        """Most scores are zero, so compressing them costs less than writing them."""
        joined = np.concatenate(scores) if len(scores) > 1 else scores[0]
        packed = lz4.compress(_bytes(joined), acceleration=32)
        self._place.put(f"{self.folder}/scores-{tile_name(tile)}-{batch}", packed)

    def whole_scores(self, batch: int, count: int) -> Bytes:
        """Ignored tiles are zero."""
        parts = {tile: np.empty((count, *tile.core.shape), np.uint8) for tile in self._work.tiles}
        for tile, scores in parts.items():
            lz4.decompress(self._place.view(f"{self.folder}/scores-{tile_name(tile)}-{batch}"), scores)
            if tile.core.shape == self._work.shape:
                return scores
        whole = np.zeros((count, *self._work.shape), np.uint8)
        for tile, scores in parts.items():
            whole[:, *tile.core.slices] = scores
        return whole

    def put_arrays(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        self._place.put(f"{self.folder}/{name}", *pack(arrays))

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return unpack(self._place.view(f"{self.folder}/{name}"))

    def _frame_arrays(self, tile: Tile, count: int = 0) -> dict[str, Array]:
        luma, chroma = _planes(tile.padded)
        path, batch = f"{self.folder}/{tile_name(tile)}", self._work.batch
        return {
            f"{path}-luma": Array(("time", "y", "x"), "uint8", luma, batch, rows=count),
            f"{path}-chroma": Array(("time", "uv", "uv_y", "uv_x"), "uint8", chroma, batch, rows=count),
        }


def _planes(box: Box) -> tuple[tuple[int, ...], tuple[int, ...]]:
    height, width = box.shape
    return (height, width), (2, -(-height // 2), -(-width // 2))


def _bytes(array: Any) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
