"""Reads the committed rows of one edition."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import ObjectStore, StorePath, WrapperStore
lazy import pandas as pd

from dynbg_batch.store.place import Place
from dynbg_batch.store.records import Edition, Stretch, Video

_ATTEMPTS = 3


class _Complete(WrapperStore[ObjectStore]):
    """Zarr reads a missing object as zeros, which here would say that nothing moved."""

    async def get(self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None) -> Buffer:
        found = await super().get(key, prototype, byte_range)
        if found is None:
            raise FileNotFoundError(f"{key} is gone from the store; if a job has replaced it, open the archive again")
        return found


@dataclass(frozen=True)
class Part:
    """Some videos whose results lie in one Zarr group. Its other rows may have been superseded."""

    place: Place
    group: str
    camera: str | None
    timezone: str
    edition: Edition
    videos: list[Video]  # in the order of their rows

    def read(self, name: str, rows: Any = slice(None)) -> np.ndarray:
        """Part of a variable. `rows` is a slice or an array of indices, or a tuple that goes on to further axes."""
        metadata = self.edition.arrays[name].metadata({})
        path = StorePath(_Complete(ObjectStore(self.place.objects, read_only=True)), f"{self.group}/{name}")
        array = zarr.Array.from_dict(path, metadata)
        # A job may replace the last shard between the reading of its index and of a chunk, which a checksum then shows.
        for _ in range(_ATTEMPTS):
            try:
                return np.asarray(array.oindex[rows])
            except ValueError as error:
                cause = error
        raise OSError(f"{self.place.location}/{self.group}/{name} is corrupt: {cause}") from cause

    def objects(self) -> pd.DataFrame:
        """One row for each object of each frame, in analysed pixels."""
        columns = dict(zip(("top", "left", "bottom", "right"), self.read("object_box").T, strict=True))
        columns |= {"area": self.read("object_area")} | dict(zip("yx", self.read("object_centre").T, strict=True))
        return self.table(self.read("object_frame"), columns)

    def pictures(self) -> pd.DataFrame:
        sizes = self.read("picture_size")
        columns = {"scene": self.read("picture_scene"), "offset": sizes.cumsum() - sizes, "size": sizes}
        return self.table(self.read("picture_frame"), columns)

    def picture(self, offset: int, size: int) -> bytes:
        """A JPEG file, by its row of `pictures`."""
        return self.read("picture_bytes", slice(int(offset), int(offset + size))).tobytes()

    def table(self, rows: np.ndarray, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """Those entries whose rows belong to the videos, each with its video, frame and time."""
        first, frames = np.array([(video.first, video.frames) for video in self.videos]).T
        owner = np.searchsorted(first, rows, "right") - 1
        kept = (owner >= 0) & (rows < (first + frames)[owner])
        rows, owner = rows[kept], owner[kept]
        span = slice(int(rows.min()), int(rows.max()) + 1) if len(rows) else slice(0, 0)
        where = {
            "video": pd.Index([video.id for video in self.videos])[owner],
            "frame": rows - first[owner],
            "row": rows,
            "time": pd.to_datetime(self.read("time", span)[rows - span.start].astype("datetime64[us]"), utc=True),
            "seconds": self.read("seconds", span)[rows - span.start],
        }
        return pd.DataFrame(where | {name: values[kept] for name, values in columns.items()})


def parts_of(place: Place, stretch: Stretch, videos: list[Video]) -> list[Part]:
    parts = []
    for number, edition in stretch.editions.items():
        if own := sorted((video for video in videos if video.edition == number), key=lambda video: video.first):
            parts.append(Part(place, stretch.group(number), stretch.camera, stretch.timezone, edition, own))
    return parts
