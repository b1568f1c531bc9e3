"""What every step is told about its job and its stretch."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from importlib.metadata import version

from dynbg_batch.job import Camera
from dynbg_batch.models.data import Tile
from dynbg_batch.models.layout import Layout
from dynbg_batch.models.settings import Settings
from dynbg_batch.store.place import Place
from dynbg_batch.store.root import Store
lazy from dynbg_batch.models.detector import Detector  # the driver and the scheduler do without numba

VERSION = version("dynbg_batch")

Shape = tuple[int, int]


class JobFailed(RuntimeError):
    """The job had to stop. What it had committed stays, and running it again goes on from there."""


@dataclass(frozen=True)
class Context:
    store: Store
    scratch: Place  # that all workers share
    local_scratch: str | None  # a folder for the stretches that one worker does alone, or None for Dask's own
    keep_frames: bool
    tile: int | None
    segment_frames: int | None
    stall_seconds: float
    version: str = VERSION

    def check(self) -> None:
        """Steps call this first: a worker may have joined a moment ago, or have outlived the job."""
        if self.version != VERSION:
            raise JobFailed(f"a worker has dynbg_batch {VERSION}, and this job runs {self.version}")
        self.store.check_lease()


@dataclass(frozen=True)
class Pass:
    """One attempt at adding to one edition of a stretch."""

    context: Context
    camera: Camera
    key: str
    edition: int
    shape: Shape
    source_shape: Shape
    tile_size: Shape
    segment_frames: int
    origin: datetime  # when the edition's footage begins
    scratch: Place

    @property
    def layout(self) -> Layout:
        return _layout(self.camera.settings, self.shape, self.source_shape, self.context.store.job)

    @property
    def detector(self) -> Detector:
        return Detector(self.layout)

    @cached_property
    def tiles(self) -> list[Tile]:
        return self.layout.tiles(self.tile_size)

    @cached_property
    def grid(self) -> list[Tile]:
        """The tiles, with the ignored ones."""
        return full_grid(self.layout, self.tile_size)

    @property
    def batch(self) -> int:
        return batch_frames(self.shape)


def batch_frames(shape: Shape) -> int:
    """How many frames a step holds at once."""
    return min(max(2**24 // (shape[0] * shape[1]), 4), 32)


def full_grid(layout: Layout, tile_size: Shape) -> list[Tile]:
    everything = layout.settings.model_copy(update={"regions": ()})
    return _layout(everything, layout.shape, layout.source_shape, "").tiles(tile_size)


@lru_cache(maxsize=16)
def _layout(settings: Settings, shape: Shape, source_shape: Shape, job: str) -> Layout:
    """Kept for one job only, since a region's image may be edited between jobs."""
    return Layout(settings, shape, source_shape)
