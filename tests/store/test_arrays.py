import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from dynbg_batch.store.arrays import Appender, Array
from dynbg_batch.store.place import Folder
from dynbg_batch.store.root import to_json


def append(folder, array, *pieces):
    appender = Appender(folder, "a", array)
    for piece in pieces:
        appender.append(piece)
    array = appender.close()
    for key, shard in appender.shards.items():
        folder.put(key, shard)
    folder.put("a/zarr.json", to_json(array.metadata({})))
    return array


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    dtype=st.sampled_from(["bool", "uint8", "int64", "float16", "float64"]),
    row_shape=st.sampled_from([(), (3,), (2, 5)]),
    chunk_rows=st.integers(1, 7),
    shard_chunks=st.integers(1, 4),
    visits=st.lists(st.tuples(st.lists(st.integers(0, 20), max_size=3), st.booleans()), min_size=1, max_size=5),
)
def test_zarr_reads_the_committed_rows(tmp_path_factory, dtype, row_shape, chunk_rows, shard_chunks, visits):
    folder, random = Folder(str(tmp_path_factory.mktemp("array"))), np.random.default_rng(0)
    array = Array(("time", "y", "x")[: len(row_shape) + 1], dtype, row_shape, chunk_rows, shard_chunks)
    expected = [np.empty((0, *row_shape), dtype)]
    for lengths, committed in visits:
        pieces = [(random.integers(0, 3, (n, *row_shape)) * random.integers(2)).astype(dtype) for n in lengths]
        grown = append(folder, array, *pieces)
        if committed:
            array, expected = grown, expected + pieces
    append(folder, array)

    np.testing.assert_array_equal(zarr.open_array(f"{folder.location}/a")[:], np.concatenate(expected), strict=True)


def test_a_lost_shard_is_not_papered_over(tmp_path):
    folder = Folder(str(tmp_path))
    array = append(folder, Array(("time",), "uint8", (), 4, 4), np.ones(6, "u1"))
    folder.remove("a/c.0")
    with pytest.raises(FileNotFoundError):
        Appender(folder, "a", array)
