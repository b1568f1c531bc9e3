"""Generated footage with known objects: boats that cross moving water before a shore."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from dynbg_batch.models.data import Bytes, Floats
from dynbg_batch.video.write import write_video

Colour = tuple[int, int, int]

_HORIZON = 0.3  # of the frame's height
_WAVES = 24
_OVERSAMPLING = 4


@dataclass(frozen=True)
class Boat:
    """A boat that is first seen, just outside the frame, at the frame `enters`, and has crossed it at `leaves`."""

    enters: int
    leaves: int
    waterline: float = 0.7  # of the frame's height, from the top
    length: float = 0.2  # of the frame's width
    colour: Colour = (190, 45, 35)
    sails: bool = False
    leftward: bool = False


@dataclass(frozen=True)
class Scene:
    """Each picture follows from its index and the seed alone, so any part can be made without the rest."""

    frames: int = 300
    shape: tuple[int, int] = (270, 480)
    rate: float = 25
    seed: int = 0
    boats: tuple[Boat, ...] = ()
    noise: float = 1.5  # the sensor's, in grey levels

    def picture(self, index: int) -> Bytes:
        """RGB, of shape (height, width, 3)."""
        picture = np.concatenate([self._shore, self._water(index / self.rate)])
        for place, sprite in self._boats_at(index):
            picture[place] += (sprite[..., :3] - picture[place]) * (sprite[..., 3:] / np.float32(255))
        start = np.random.default_rng([self.seed, index]).integers(picture.size)
        picture += self._grain[start : start + picture.size].reshape(picture.shape)
        return picture.clip(0, 255).astype(np.uint8)

    def truth(self, index: int) -> NDArray[np.bool_]:
        """Where the boats are."""
        mask = np.zeros(self.shape, bool)
        for place, sprite in self._boats_at(index):
            mask[place] |= sprite[..., 3] > 127
        return mask

    def pictures(self, start: int = 0, stop: int | None = None) -> Iterator[Bytes]:
        return map(self.picture, range(self.frames)[start:stop])

    def truths(self) -> NDArray[np.bool_]:
        return np.stack([self.truth(index) for index in range(self.frames)])

    def write(self, path: str | os.PathLike[str], start: int = 0, stop: int | None = None, **options: Any) -> Path:
        """Encode the scene, or some of its frames. `options` are those of `write_video`."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return write_video(path, self.pictures(start, stop), self.rate, **options)

    @cached_property
    def _grain(self) -> Floats:
        count = 6 * self.shape[0] * self.shape[1]
        return np.random.default_rng(self.seed).standard_normal(count, np.float32) * np.float32(self.noise)

    @cached_property
    def _shore(self) -> Floats:
        """Sky, clouds and three ranges of hills."""
        height, width = round(self.shape[0] * _HORIZON), self.shape[1]
        random = np.random.default_rng([self.seed, 1])
        down = np.linspace(0, 1, height)[:, None]
        shore = _mix((105, 155, 215), (225, 228, 228), down + np.zeros(width))
        shore = _mix(shore, (250, 248, 244), (2.5 * _billows(random, height, width) - 1.2).clip(0, 1))
        for top, colour in ((0.3, (135, 155, 180)), (0.5, (88, 120, 128)), (0.72, (48, 82, 58))):
            ridge = top + (1 - top) * 1.5 * (_billows(random, 8, width)[0] - 0.3)
            shaded = np.multiply.outer(1 + 0.7 * top * (_billows(random, height, width, 24) - 0.5), colour)
            shore = _mix(shore, shaded, ((down - ridge) * height).clip(0, 1))
        return shore.astype(np.float32)

    @cached_property
    def _waves(self) -> tuple[Floats, Floats, Floats]:
        """The slope of each wave, in perspective, as the weights of the cosine and sine of its phase; its frequency;
        and the sky's share in the colour of flat water.
        """
        height, width = self.shape[0] - len(self._shore), self.shape[1]
        random = np.random.default_rng([self.seed, 2])
        nearness = np.linspace(0.12, 1, height)[:, None]
        away, across = 9 / nearness, np.linspace(-4, 4, width) * (width / self.shape[0] / 1.78) / nearness
        numbers = np.geomspace(1.2, 20, _WAVES)
        weights = np.empty((2, _WAVES, height, width), np.float32)
        for wave, (number, heading) in enumerate(zip(numbers, random.uniform(-0.55, 0.7, _WAVES), strict=True)):
            phase = number * (away * np.cos(heading) + across * np.sin(heading)) + random.uniform(0, 2 * np.pi)
            phase += 7 * _billows(random, height, width, 3, octaves=2)  # real crests are short and bent
            visible = 1 / (1 + (np.gradient(phase, axis=0) / 2.5) ** 2)  # far waves are finer than a pixel
            weights[:, wave] = 0.07 * visible * np.cos(phase), 0.07 * visible * np.sin(phase)
        return weights.reshape(2 * _WAVES, -1), np.sqrt(4 * numbers), (0.66 - 0.36 * nearness).astype(np.float32)

    def _water(self, seconds: float) -> Floats:
        weights, frequencies, flat = self._waves
        phases = np.append(np.cos(frequencies * seconds), np.sin(frequencies * seconds)).astype(np.float32)
        sky = flat + np.einsum("w,wp->p", phases, weights).reshape(len(flat), -1)
        return _WATER.take((sky * 255).clip(0, 255).astype(np.uint8), axis=0)

    def _boats_at(self, index: int) -> Iterator[tuple[tuple[slice, slice], Bytes]]:
        """The part of each boat that is in the frame, as RGBA, and where it goes. Far boats come first."""
        height, width = self.shape
        for boat, sprite in self._sprites:
            if not boat.enters <= index < boat.leaves:
                continue
            done = (index - boat.enters) / (boat.leaves - boat.enters)
            left = round((1 - done if boat.leftward else done) * (width + sprite.shape[1])) - sprite.shape[1]
            heave = 0.012 * sprite.shape[1] * np.sin(2.2 * index / self.rate + boat.enters)
            top = round(boat.waterline * height + heave) - sprite.shape[0]
            part = sprite[max(-top, 0) : max(height - top, 0), max(-left, 0) : max(width - left, 0)]
            top, left = max(top, 0), max(left, 0)
            yield (slice(top, top + part.shape[0]), slice(left, left + part.shape[1])), part

    @cached_property
    def _sprites(self) -> list[tuple[Boat, Bytes]]:
        boats = sorted(self.boats, key=lambda boat: boat.waterline)
        return [(boat, _draw(boat, max(round(boat.length * self.shape[1]), 4))) for boat in boats]


def harbour(frames: int = 300, shape: tuple[int, int] = (270, 480), rate: float = 25, seed: int = 0) -> Scene:
    """Only water at first, then a fishing boat and a yacht that pass each other, then only water again."""
    boats = (
        Boat(round(0.2 * frames), round(0.8 * frames), waterline=0.82, length=0.24),
        Boat(round(0.3 * frames), round(0.9 * frames), 0.56, 0.12, (235, 180, 40), sails=True, leftward=True),
    )
    return Scene(frames, shape, rate, seed, boats)


def _draw(boat: Boat, length: int) -> Bytes:
    """A boat as RGBA. Shapes are in hundredths of its length, from the stern and up from the water."""
    white, glass, dark = (240, 236, 224), (45, 55, 65), (50, 38, 34)

    def box(left: int, bottom: int, right: int, top: int) -> list[tuple[int, int]]:
        return [(left, bottom), (right, bottom), (right, top), (left, top)]

    if boat.sails:
        shapes = [
            ([(8, 17), (50, 17), (50, 108), (30, 68)], white),
            ([(54, 15), (96, 17), (54, 98)], (225, 110, 60)),
            (box(50, 10, 54, 110), dark),
            ([(6, 0), (84, 0), (100, 16), (0, 14)], boat.colour),
            ([(6, 0), (84, 0), (87, 3), (5, 3)], dark),
        ]
    else:
        shapes = [
            (box(28, 36, 36, 48), (225, 165, 40)),
            (box(28, 46, 36, 50), dark),
            ([(20, 14), (64, 14), (60, 36), (20, 36)], white),
            (box(17, 35, 64, 39), boat.colour),
            *((box(left, 25, left + 8, 32), glass) for left in (25, 37, 49)),
            ([(4, 0), (86, 0), (100, 25), (62, 19), (0, 17)], boat.colour),
            ([(0, 14), (62, 16), (98, 22), (100, 25), (62, 19), (0, 17)], white),
            ([(4, 0), (86, 0), (88, 4), (3, 4)], dark),
        ]
    height = max(round(length * max(y for corners, _ in shapes for _, y in corners) / 100), 2)
    image = Image.new("RGBA", (length * _OVERSAMPLING, height * _OVERSAMPLING))
    unit = image.width / 100
    for corners, colour in shapes:
        points = [((100 - x if boat.leftward else x) * unit, image.height - y * unit) for x, y in corners]
        ImageDraw.Draw(image).polygon(points, fill=colour)
    return np.asarray(image.reduce(_OVERSAMPLING))


def _billows(random: np.random.Generator, height: int, width: int, cells: int = 4, octaves: int = 5) -> np.ndarray:
    """Smooth noise between 0 and 1, with finer and fainter detail in each octave."""
    total = np.zeros((height, width))
    for octave in range(octaves):
        coarse = Image.fromarray(random.random((max(cells // 2, 2) << octave, cells << octave), np.float32))
        total += np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC)) / 2**octave
    return total / (2 - 2 ** (1 - octaves))


def _mix(under: Any, over: Any, share: np.ndarray) -> np.ndarray:
    return np.multiply(under, 1 - share[..., None]) + np.multiply(over, share[..., None])


# From the deep water that a steep wave shows to the sky that a flat one mirrors, and the sun's glint.
_WATER = np.stack(
    [
        np.interp(np.arange(256), [0, 80, 160, 225, 255], channel)
        for channel in zip((14, 52, 74), (38, 92, 124), (104, 150, 186), (176, 202, 222), (240, 244, 246), strict=True)
    ],
    axis=1,
).astype(np.float32)
