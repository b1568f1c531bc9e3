"""A store as a whole: opening or making one, and reading and writing its commit records."""

import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import TypeAdapter

from dynbg_batch.store.arrays import group_metadata
from dynbg_batch.store.place import Bucket, Data, Place, place
from dynbg_batch.store.records import Stretch
from dynbg_batch.store.schema import FORMAT

_STRETCH = TypeAdapter(Stretch)


class LeaseLost(RuntimeError):
    """The job that was writing has ended, or another has given it up for dead."""


def to_json(content: Any) -> bytes:
    return json.dumps(content, separators=(",", ":"), default=datetime.isoformat).encode()


@dataclass(frozen=True)
class Store:
    place: Place
    job: str = ""  # whose lease permits writing

    @classmethod
    def open(cls, location: str | PathLike[str]) -> Self:
        store = cls(place(location))
        if not store.exists():
            raise ValueError(f"there is no store at {store.place.location}")
        return store

    def exists(self) -> bool:
        """False where a store may be made. Raises ValueError if something else is there."""
        foreign = ValueError(f"{self.place.location} exists and is not a dynbg_batch store; it was left as it is")
        try:
            # Hidden names are the drafts of a job that is making the store at this moment, or a desktop's litter.
            if not [name for name in self.place.children() if not name.startswith(".")]:
                return False
            found = json.loads(self.place.get("zarr.json"))["attributes"]["dynbg_batch_format"]
        except FileNotFoundError, NotADirectoryError, KeyError, TypeError, ValueError:
            raise foreign from None
        if found != FORMAT:
            raise ValueError(f"{self.place.location} has format {found}; upgrade dynbg_batch to open it")
        return True

    def create(self) -> None:
        if not self.exists():
            self.place.put("zarr.json", to_json(group_metadata({"dynbg_batch_format": FORMAT})))

    @property
    def lease(self) -> str:
        return f"jobs/{self.job}/lease.json"

    def check_lease(self) -> None:
        if self.place.modified(self.lease) is None:
            raise LeaseLost(f"this job no longer holds its lease on {self.place.location}: another job has taken over")

    def publish(self, objects: Mapping[str, Data]) -> None:
        try:
            self.place.publish(objects, self.lease)
        except FileNotFoundError:
            self.check_lease()
            raise

    def remove(self, key: str) -> None:
        self.check_lease()
        self.place.remove(key)

    def read(self, key: str) -> Stretch | None:
        try:
            group = json.loads(self.place.get(f"{key}/zarr.json"))
        except FileNotFoundError:
            return None
        return _STRETCH.validate_python(group["attributes"])

    def read_many(self, keys: Iterable[str]) -> list[Stretch]:
        """The records of those of the stretches that have one."""
        with ThreadPoolExecutor(16 if isinstance(self.place, Bucket) else 1) as pool:
            return [stretch for stretch in pool.map(self.read, keys) if stretch]

    def commit(self, stretch: Stretch) -> None:
        self.publish({f"{stretch.key}/zarr.json": to_json(group_metadata(_STRETCH.dump_python(stretch)))})

    def make_parents(self, key: str) -> None:
        """Make the groups above a stretch, so that Zarr's tools can walk down to it."""
        parents = [f"{parent}/zarr.json" for parent in PurePosixPath(key).parents[:-1]]
        if missing := [parent for parent in parents if self.place.modified(parent) is None]:
            self.publish(dict.fromkeys(missing, to_json(group_metadata({}))))

    def keys(self, *folders: str) -> list[str]:
        """The stretches in some folders, or all of them. This lists the store, and does not need the index."""
        return [key for folder in folders or ["videos", *self._members("cameras")] for key in self._members(folder)]

    def _members(self, folder: str) -> list[str]:
        return [f"{folder}/{name}" for name in self.place.children(folder) if "." not in name]
