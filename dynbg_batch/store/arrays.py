"""Appends rows to sharded Zarr arrays.

zarr-python reads these arrays but does not write them: each of its calls costs a millisecond, which is more than a
short clip can afford, and it publishes an array's new length before the caller can commit it.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numcodecs import CRC32C, Blosc, Zstd

from dynbg_batch.store.place import Place

_ABSENT = np.iinfo("u8").max  # in a shard's index: this chunk is all zeros
_BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
_CRC32C, _CHECKSUM = {"name": "crc32c"}, CRC32C(location="end")
_ZSTD = {"level": 1, "checksum": False}
_BLOSC = {"cname": "zstd", "clevel": 1, "blocksize": 0}


@dataclass(frozen=True)
class Array:
    """The layout of an array that grows along its first dimension, and is chunked along that alone."""

    dimensions: tuple[str, ...]
    dtype: str
    row_shape: tuple[int, ...]
    chunk_rows: int
    shard_chunks: int = 0  # 0: each chunk is an object of its own, and is not compressed
    rows: int = 0

    def key(self, number: int) -> str:
        """The name of the stored object, a shard or a chunk, with this number."""
        return f"c.{number}" + ".0" * len(self.row_shape)

    @property
    def compressor(self) -> Zstd | Blosc:
        size = np.dtype(self.dtype).itemsize
        return Zstd(**_ZSTD) if size == 1 else Blosc(**_BLOSC, shuffle=Blosc.SHUFFLE, typesize=size)

    def metadata(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """The content of the array's zarr.json."""
        chunk, codecs = [self.chunk_rows, *self.row_shape], [_BYTES]
        if self.shard_chunks:
            size = np.dtype(self.dtype).itemsize
            blosc = {"name": "blosc", "configuration": {**_BLOSC, "shuffle": "shuffle", "typesize": size}}
            inner = [_BYTES, {"name": "zstd", "configuration": _ZSTD} if size == 1 else blosc, _CRC32C]
            index = {"index_codecs": [_BYTES, _CRC32C], "index_location": "end"}
            sharding = {"chunk_shape": chunk, "codecs": inner, **index}
            codecs = [{"name": "sharding_indexed", "configuration": sharding}]
            chunk = [self.chunk_rows * self.shard_chunks, *self.row_shape]
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [self.rows, *self.row_shape],
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": np.zeros((), self.dtype).item(),
            "codecs": codecs,
            "dimension_names": self.dimensions,
            "attributes": attributes,
        }


def group_metadata(attributes: dict[str, Any], members: dict[str, Any] | None = None) -> dict[str, Any]:
    """The content of a group's zarr.json. With its members' metadata, one write gives them all their new lengths."""
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    if members is not None:
        group["consolidated_metadata"] = {"kind": "inline", "must_understand": False, "metadata": members}
    return group


class Appender:
    """Makes the shards that hold an array's next rows. Whatever is stored past `array.rows` is overwritten."""

    def __init__(self, place: Place, path: str, array: Array) -> None:
        self._path, self._array, self._rows = path, array, array.rows
        self._chunks: list[bytes] = []  # those of the open shard that are full
        self._open_chunk = np.zeros((array.chunk_rows, *array.row_shape), array.dtype)
        self.shards: dict[str, bytes] = {}  # finished, for the caller to take and store

        shard, rows = divmod(array.rows, array.chunk_rows * array.shard_chunks)
        if rows:
            stored = _split(place.get(f"{path}/{array.key(shard)}"), array.shard_chunks)
            self._chunks = stored[: rows // array.chunk_rows]
            if rows % array.chunk_rows and (partial := stored[len(self._chunks)]):
                array.compressor.decode(_CHECKSUM.decode(partial), out=self._open_chunk)

    def append(self, rows: np.ndarray) -> None:
        while len(rows):
            filled = self._rows % self._array.chunk_rows
            taken, rows = np.split(rows, [self._array.chunk_rows - filled])
            self._open_chunk[filled : filled + len(taken)] = taken
            self._rows += len(taken)
            if self._rows % self._array.chunk_rows == 0:
                self._close_chunk()
                if len(self._chunks) == self._array.shard_chunks:
                    self._close_shard()

    def close(self) -> Array:
        if filled := self._rows % self._array.chunk_rows:
            self._open_chunk[filled:] = 0
            self._close_chunk()
        if self._chunks:
            self._close_shard()
        return replace(self._array, rows=self._rows)

    def _close_chunk(self) -> None:
        empty = not self._open_chunk.view("u1").max(initial=0)
        self._chunks.append(b"" if empty else _checked(self._array.compressor.encode(self._open_chunk)))

    def _close_shard(self) -> None:
        sizes = np.array([len(chunk) for chunk in self._chunks], "u8")
        index = np.full((self._array.shard_chunks, 2), _ABSENT, "<u8")
        index[np.flatnonzero(sizes)] = np.column_stack([sizes.cumsum() - sizes, sizes])[sizes > 0]
        number = (self._rows - 1) // (self._array.chunk_rows * self._array.shard_chunks)
        self.shards[f"{self._path}/{self._array.key(number)}"] = b"".join([*self._chunks, _checked(index.tobytes())])
        self._chunks = []


def _checked(content: bytes) -> bytes:
    return bytes(_CHECKSUM.encode(content))


def _split(shard: bytes, chunks: int) -> list[bytes]:
    index = np.frombuffer(_CHECKSUM.decode(shard[-16 * chunks - 4 :]), "<u8").reshape(chunks, 2)
    return [b"" if offset == _ABSENT else shard[offset : offset + size] for offset, size in index.tolist()]
