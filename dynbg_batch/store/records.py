"""The commit record of a stretch: one camera's recordings of one day, or one stand-alone video.

Arrays prove nothing by themselves. A row counts once the record, written last and whole, assigns it to a video.
"""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

from dynbg_batch.store.arrays import Array

Status = Literal["done", "damaged", "failed", "pending"]

Recipe = dict[str, Any]
"""All the settings that results depend on, as JSON."""


@dataclass(slots=True)
class Video:
    id: str
    path: str
    size: int
    modified: float
    images: int = 0  # if it is a folder of numbered images
    content: str = ""  # these two are its fingerprint
    head: str = ""
    start: datetime | None = None
    start_basis: str = ""
    width: int = 0  # of the source, upright
    height: int = 0
    rate: float = 0.0
    rate_assumed: bool = False
    duration: float = 0.0
    status: Status = "pending"
    message: str = ""
    retry: bool = False  # the trouble may pass, so the next job tries again
    attempts: int = 0  # how many jobs the decoder broke down for
    edition: int = 0  # which one holds its results, or 0
    first: int = 0  # its first row there
    frames: int = 0


@dataclass
class Checkpoint:
    """How to go on from an edition's last row. The models' state is stored apart, one object for each tile."""

    tile_size: tuple[int, int]
    segment_frames: int  # how the first video of the queue was cut up...
    segments_done: int  # ...and how far it has got


@dataclass
class Edition:
    """One pass of a model over a stretch, stored as one Zarr group. Redoing a stretch begins a new edition."""

    number: int
    recipe: Recipe
    version: str  # of the package that made it
    created: datetime
    start: datetime  # of its first video
    shape: tuple[int, int]  # as analysed
    source_shape: tuple[int, int]
    regions: list[str] = field(default_factory=list)
    arrays: dict[str, Array] = field(default_factory=dict)
    queue: list[Video] = field(default_factory=list)  # videos yet to be finished, in order
    checkpoint: Checkpoint | None = None
    retired: datetime | None = None  # since when no video has its results here

    @property
    def rows(self) -> int:
        return self.arrays["time"].rows if self.arrays else 0


@dataclass
class Stretch:
    key: str  # its path in the store
    camera: str | None
    timezone: str
    videos: dict[str, Video] = field(default_factory=dict)
    editions: dict[int, Edition] = field(default_factory=dict)  # oldest first

    @property
    def latest(self) -> Edition | None:
        return self.editions[max(self.editions)] if self.editions else None

    def group(self, edition: int) -> str:
        return f"{self.key}/{edition}"


def checkpoint_folder(key: str, edition: int, rows: int) -> str:
    return f"checkpoints/{key}/{edition}-{rows}"


def digest(*parts: object, length: int) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:length]


def _plain(text: str) -> str:
    return "-".join(re.findall("[a-z0-9_]+", text.lower()))[:40]


def camera_folder(name: str) -> str:
    """A name that every file system keeps apart from those of other cameras."""
    return name if name == _plain(name) else f"{_plain(name) or 'camera'}--{digest(name, length=10)}"


def video_id(stem: str, *identity: object) -> str:
    return f"{_plain(stem) or 'video'}-{digest(*identity, length=12)}"


def camera_key(camera: str, day: date) -> str:
    return f"cameras/{camera_folder(camera)}/{day.isoformat()}"


def video_key(video: str) -> str:
    return f"videos/{video}"
