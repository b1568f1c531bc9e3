"""Regions of the source picture, as masks at the analysed size."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

from dynbg_batch.models.settings import Region

Mask = NDArray[np.bool_]


def _from_polygon(corners: tuple[tuple[float, float], ...], name: str, source_shape: tuple[int, int]) -> Image.Image:
    height, width = source_shape
    for x, y in corners:
        if not (0 <= x <= width and 0 <= y <= height):
            raise ValueError(f"region {name}: the corner ({x:g}, {y:g}) is outside the {width}x{height} picture")
    offsets = np.subtract(corners, corners[0])
    if np.linalg.matrix_rank(offsets) < 2:
        raise ValueError(f"region {name}: its corners lie on one line, so it has no area")
    picture = Image.new("L", (width, height))
    ImageDraw.Draw(picture).polygon(corners, fill=255)
    return picture


def _from_image(path: str, name: str, source_shape: tuple[int, int]) -> Image.Image:
    height, width = source_shape
    try:
        with Image.open(path) as stored:
            upright = ImageOps.exif_transpose(stored).convert("RGBA")
    except OSError as error:
        raise ValueError(f"region {name}: cannot read the image {path}: {error}") from error
    if upright.size != (width, height):
        raise ValueError(
            f"region {name}: the image {path} is {upright.width}x{upright.height}, but the video is {width}x{height}"
        )
    pixels = np.asarray(upright, np.float32)
    brightness = pixels[..., :3].max(axis=-1) * pixels[..., 3]
    # Relative to the brightest pixel, so that masks of 0 and 1, coloured ones and JPEG copies all work.
    return Image.fromarray(brightness > brightness.max() / 2).convert("L")


def rasterize(region: Region, name: str, shape: tuple[int, int], source_shape: tuple[int, int]) -> Mask:
    if region.polygon is not None:
        picture = _from_polygon(region.polygon, name, source_shape)
    else:
        picture = _from_image(str(region.image), name, source_shape)
    mask = np.asarray(picture.resize(shape[::-1], Image.Resampling.BOX)) >= 128
    if not mask.any():
        raise ValueError(f"region {name}: it covers no pixel of the analysed picture")
    return mask
