"""A video's frames and masks as pictures at the source's size."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from dynbg_batch.store.parts import Part
from dynbg_batch.store.records import Video
from dynbg_batch.video.find import find, fingerprint, has_grown

MARK = np.array([255, 200, 0], np.uint8)
"""The colour of outlines: rare in water, sky and leaves, and plain to the colour-blind."""


class SourceGone(OSError):
    """The recording is no longer where it was analysed."""


def check_source(video: Video) -> None:
    """Recorders delete their files, and use the names again."""
    source = find([video.path])[0]
    if source.problem:
        raise SourceGone(f"the recording {video.path} is gone or cannot be read: {source.problem}")
    if fingerprint(source).content != video.content and not has_grown(source, video.head, video.size):
        raise SourceGone(f"the recording {video.path} is gone: that name now holds other footage")


def scene(parts: list[Part]) -> Image.Image:
    """The stored picture of the newest day's scene that is nearest to noon, since the others may be dark."""
    choices = []
    for part in parts[-2:]:  # the newest day may have only its night yet
        scenes = part.pictures().query("scene")
        if scenes.empty:  # they are taken hourly, so these videos may share another's
            rows, sizes = np.flatnonzero(part.read("picture_scene")), part.read("picture_size")
            choices += [(24, part, sizes[:row].sum(), sizes[row]) for row in rows[:1]]
        elif part.edition.source_shape == parts[-1].edition.source_shape:
            hours = abs(scenes["time"].dt.tz_convert(part.timezone).dt.hour - 12)
            choices += zip(hours, [part] * len(scenes), scenes["offset"], scenes["size"], strict=True)
    if not choices:  # every frame is damaged
        return Image.new("RGB", parts[-1].edition.shape[::-1], "grey")
    _, part, offset, size = min(reversed(choices), key=lambda choice: choice[0])
    return Image.open(io.BytesIO(part.picture(offset, size)))


def masks(part: Part, video: Video, frames: range) -> Iterator[np.ndarray]:
    """As analysed. They are read one stored chunk at a time."""
    step = part.edition.arrays["mask"].chunk_rows
    first, stop = video.first + frames.start, video.first + frames.stop
    for start in range(first - first % step, stop, step):
        yield from part.read("mask", slice(max(start, first), min(start + step, stop)))


def enlarged(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if mask.shape == shape[:2]:
        return mask
    image = Image.fromarray(mask.view(np.uint8)).resize((shape[1], shape[0]), Image.Resampling.NEAREST)
    return np.asarray(image).view(bool)


def marked(picture: np.ndarray, mask: np.ndarray, tint: bool) -> np.ndarray:
    """The picture with a line around each object, which is also tinted if asked."""
    if not mask.any():
        return picture
    picture, mask, width = picture.copy(), enlarged(mask, picture.shape), max(round(max(picture.shape) / 600), 2)
    rows, columns = (np.flatnonzero(mask.any(axis)) for axis in (1, 0))
    near = np.s_[max(rows[0] - width, 0) : rows[-1] + width + 1, max(columns[0] - width, 0) : columns[-1] + width + 1]
    inside, view = mask[near], picture[near]
    grown = inside.copy()
    for turned in (grown, grown.T):
        for _ in range(width):
            turned[1:] |= turned[:-1]
            turned[:-1] |= turned[1:]
    view[grown & ~inside] = MARK
    if tint:
        view[inside] = (view[inside] * 0.65 + MARK * 0.35).astype(np.uint8)
    return picture


def captioned(picture: np.ndarray, text: str) -> np.ndarray:
    image, size = Image.fromarray(picture), max(picture.shape[0] // 25, 10)
    place, font = (size // 2, image.height - size // 2), ImageFont.load_default(size)
    ImageDraw.Draw(image).text(place, text, tuple(MARK), font, "ld", stroke_width=2, stroke_fill="black")
    return np.asarray(image)


def encoded(image: Image.Image, format: str, **options: Any) -> bytes:
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()
