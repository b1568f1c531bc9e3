"""How a picture is cut into tiles, and what they need. Importing this does not import numba."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from dynbg_batch.models.data import CELL, Box, Tile
from dynbg_batch.models.dtm.state import Sizes, location_bytes
from dynbg_batch.models.regions import Mask, rasterize
from dynbg_batch.models.settings import Settings

MAX_SHIFT = 24
"""The camera shake that is undone, in analysed pixels."""

MARGIN = 8
"""How far a model looks beyond its own pixels."""

LOOKAHEAD = 300
"""The most frames that a first model is learned from."""


class Parts(NamedTuple):
    """The sizes of a default model. A texture without states, or one support, is a plain Gaussian."""

    texture: Sizes
    supports: int


PARTS = {
    "fused": Parts(Sizes(patch=96, states=4, rank=4, frames=2, components=1), supports=8),
    "dtm": Parts(Sizes(patch=96, states=4, rank=4, frames=2, components=2), supports=1),
    "silk": Parts(Sizes(patch=96, states=0, rank=0, frames=1, components=1), supports=8),
}


@dataclass(frozen=True)
class Layout:
    settings: Settings
    shape: tuple[int, int]  # as analysed
    source_shape: tuple[int, int]  # upright

    def __post_init__(self) -> None:
        if not self.watched.any():
            raise ValueError("the regions leave nothing to watch")

    @cached_property
    def regions(self) -> dict[str, Mask]:
        """In the order of the settings. One without a name is called by its kind and number."""
        masks = {}
        for number, region in enumerate(self.settings.regions, 1):
            name = region.name or f"{region.kind} {number}"
            if name in masks:
                raise ValueError(f"two regions are named {name!r}")
            masks[name] = rasterize(region, repr(name), self.shape, self.source_shape)
        return masks

    @cached_property
    def watched(self) -> Mask:
        masks: dict[str, list[Mask]] = {"watch": [], "ignore": []}
        for region, mask in zip(self.settings.regions, self.regions.values(), strict=True):
            masks[region.kind].append(mask)
        return np.any(masks["watch"] or [np.ones(self.shape, bool)], axis=0) & ~np.any(masks["ignore"], axis=0)

    @property
    def parts(self) -> Parts:
        return PARTS[self.settings.model]

    @property
    def halo(self) -> int:
        if paper := self.settings.paper:
            return paper.reach + paper.reach % 2  # chroma begins at even pixels
        return MAX_SHIFT + MARGIN

    @property
    def lookahead(self) -> int:
        return paper.lookahead if (paper := self.settings.paper) else LOOKAHEAD

    def tiles(self, size: int | tuple[int, int]) -> list[Tile]:
        """The tiles of this size that hold a watched pixel."""
        rows, columns = (size, size) if isinstance(size, int) else size
        if min(rows, columns) < CELL or rows % CELL or columns % CELL:
            raise ValueError(f"a tile's side must be a multiple of {CELL} pixels, not {size}")
        height, width = self.shape

        def box(top: int, left: int, around: int) -> Box:
            bottom, right = top + rows + around, left + columns + around
            return Box(max(top - around, 0), max(left - around, 0), min(bottom, height), min(right, width))

        corners = product(range(0, height, rows), range(0, width, columns))
        tiles = [Tile(box(top, left, 0), box(top, left, self.halo)) for top, left in corners]
        return [tile for tile in tiles if self.watched[tile.core.slices].any()]

    def state_bytes(self, tile: Tile) -> int:
        height, width = tile.core.shape
        if paper := self.settings.paper:
            return round(paper.pixel_bytes * height * width)
        return (36 + 7 * self.parts.supports + location_bytes(self.parts.texture) // 64) * height * width
