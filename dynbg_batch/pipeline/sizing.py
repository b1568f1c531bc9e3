"""How large tiles and segments are. Neither affects the results."""

from math import prod
from typing import NamedTuple

lazy from dask.system import CPU_COUNT
lazy from distributed.system import MEMORY_LIMIT

from dynbg_batch.models.data import CELL
from dynbg_batch.models.layout import Layout
from dynbg_batch.pipeline.context import Shape, batch_frames, full_grid

CHECKPOINT_SECONDS = 120
CHECKPOINT_FRAMES = 3000

_SEGMENT_PIXELS = 2**27  # a second or two of work: enough to hide a task's cost, and little scratch
_TILE_STATE_BYTES = 2**28
_THINNEST_BAND = 128
_USUAL_GROUP = 250  # frames between keyframes; no segment is shorter
_IDLE_WORKER_BYTES = 2**28
_SNAPSHOT_BYTES = 1700  # for each location, compressed
_HALO_COST = 0.15  # of storing a pixel for a tile, beside modelling one


def default_workers() -> int:
    """One for each core that this process may use, as far as memory goes."""
    return max(min(CPU_COUNT, MEMORY_LIMIT // 2**30), 1)


def segment_frames(shape: Shape, rate: float) -> int:
    return max(min(_SEGMENT_PIXELS // prod(shape), round(CHECKPOINT_SECONDS * rate), CHECKPOINT_FRAMES // 2), 32)


def tile_size(layout: Layout, side: int | None, workers: int) -> Shape:
    """The side asked for, or else the cheapest size whose state fits in memory and that gives each worker a band."""
    if side:
        return side, side
    height, width = layout.shape
    bands = max(min(workers, height // _THINNEST_BAND), 1)
    tallest, widest = _cells(height / bands), _cells(width)
    halvings = {(_cells(tallest / 2**down), _cells(widest / 2**across)) for down in range(3) for across in range(3)}

    def fits(size: Shape) -> bool:
        return max(map(layout.state_bytes, layout.tiles(size))) <= _TILE_STATE_BYTES

    def cost(size: Shape) -> tuple[float, Shape]:
        modelled = sum(prod(tile.core.shape) for tile in layout.tiles(size))
        return modelled + _HALO_COST * sum(prod(tile.padded.shape) for tile in full_grid(layout, size)), size

    if not layout.settings.regions and fits((tallest, widest)):
        return tallest, widest
    squares = ((side, side) for side in (512, 256, 128, 64))
    return min(filter(fits, halvings), key=cost, default=None) or next(filter(fits, squares), (CELL, CELL))


def segments_ahead(workers: int) -> int:
    """How many segments of a stretch are being decoded, and how many modelled, while it is shared among workers."""
    return min(max(workers, 1), 8)


class Needs(NamedTuple):
    """In bytes."""

    memory: int  # of one worker thread
    scratch: int  # of one stretch
    state: int


def needs(layout: Layout, side: int | None, rate: float, workers: int) -> Needs:
    size, pixels = tile_size(layout, side, workers), prod(layout.shape)
    states = [layout.state_bytes(tile) for tile in layout.tiles(size)]
    length, ahead = max(segment_frames(layout.shape, rate), _USUAL_GROUP), segments_ahead(workers)
    decoded = length * (2 * ahead + -(-layout.lookahead // length))
    frame = 1.5 * sum(prod(tile.padded.shape) for tile in full_grid(layout, size))
    scratch = decoded * frame + (ahead + 1) * sum(states)
    memory = (
        _IDLE_WORKER_BYTES + 3 * max(states) + 8 * batch_frames(layout.shape) * pixels + 30 * prod(layout.source_shape)
    )
    return Needs(memory, int(scratch), sum(states))


def output_bytes(layout: Layout, frames: float, snapshots: float, keep_score: bool, keep_frames: bool) -> float:
    """For footage in which something always moves. docs/sizing.md has the measurements behind these figures."""
    pixels = prod(layout.shape)
    location = layout.settings.paper.snapshot_bytes if layout.settings.paper else _SNAPSHOT_BYTES
    snapshot = location * pixels / layout.settings.snapshot_stride**2
    return frames * (20 + pixels * (4e-3 + 0.4 * keep_score + 1.1 * keep_frames)) + snapshots * snapshot


def _cells(pixels: float) -> int:
    return int(-(-pixels // CELL)) * CELL
