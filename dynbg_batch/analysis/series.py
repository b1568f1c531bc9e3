"""Joins rows of several Zarr groups into one lazy xarray Dataset."""

import uuid
from collections.abc import Iterable
from math import prod
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr

from dynbg_batch.store.parts import Part
from dynbg_batch.store.schema import attributes

_CHUNK_BYTES = 2**26


class Selection(NamedTuple):
    """Rows of some parts, in any order."""

    parts: list[Part]
    owners: np.ndarray  # for each row, the number of its part
    rows: np.ndarray


def lazy_variables(selection: Selection, names: Iterable[str], dimension: str) -> dict[str, xr.Variable]:
    """Those of the named variables that every part has."""
    variables: dict[str, xr.Variable] = {}
    for name in names:
        arrays = [part.edition.arrays.get(name) for part in selection.parts]
        if arrays[0] and all(arrays):
            if len({array.row_shape for array in arrays if array}) > 1:
                sizes = {
                    array.row_shape: part.group for part, array in zip(selection.parts, arrays, strict=True) if array
                }
                found = ", ".join(f"{shape} in {group}" for shape, group in sizes.items())
                raise ValueError(f"the size of {name} changes within this period ({found}); choose a shorter one")
            source = _Joined(selection, name)
            length = max(_CHUNK_BYTES // (prod(source.shape[1:]) * source.dtype.itemsize), 1)
            chunks, meta = (length, *source.shape[1:]), np.empty((0,) * source.ndim, source.dtype)
            data = da.from_array(source, chunks, name=f"{name}-{uuid.uuid4().hex}", fancy=False, meta=meta)
            described = {key: value for key, value in attributes(name).items() if key != "coordinates"}
            variables[name] = xr.Variable((dimension, *arrays[0].dimensions[1:]), data, described)
    return variables


class _Joined:
    """An array that Dask can slice."""

    def __init__(self, selection: Selection, name: str) -> None:
        parts, owners, rows = selection
        self._parts, self._name, array = parts, name, parts[0].edition.arrays[name]
        self.shape, self.dtype, self.ndim = (len(rows), *array.row_shape), np.dtype(array.dtype), len(array.dimensions)
        # Runs of consecutive rows, since this travels to workers and a day has millions of rows.
        self._starts = np.flatnonzero((np.diff(rows, prepend=-2) != 1) | (np.diff(owners, prepend=-1) != 0))
        self._owners, self._rows = owners[self._starts], rows[self._starts]

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        wanted, *rest = key
        if not isinstance(wanted, slice):
            return self[slice(wanted, wanted + 1), *rest][0]
        places = np.arange(*wanted.indices(self.shape[0]))
        runs = np.searchsorted(self._starts, places, "right") - 1
        owners, rows = self._owners[runs], self._rows[runs] + places - self._starts[runs]
        out = np.empty((len(places), *self.shape[1:]), self.dtype)
        for owner in np.unique(owners):
            own = rows[owners == owner]
            consecutive = (np.diff(own) == 1).all()
            out[owners == owner] = self._parts[owner].read(
                self._name, slice(own[0], own[-1] + 1) if consecutive else own
            )
        return out[:, *rest]
