"""Things that happen to footage without being events, and one small thing that is. Each changes (index, picture)."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

RATE = 25


def unchanged(index, picture):
    return picture


def dimmed(index, picture):
    return picture * 0.3


def dusk(index, picture):
    return picture * max(1 - index / 1000, 0.3)


def cloud(index, picture, arrives=350):
    across = np.linspace(0, 1, picture.shape[1])[:, None]
    return picture * (1 - 0.35 * np.exp(-(((across + 0.6 - (index - arrives) / 150) / 0.35) ** 2)))


def exposure_step(index, picture, at=400):
    return picture * (1.4 if index >= at else 1)


def infrared(index, picture, at=400):
    return picture if index < at else np.repeat(picture @ [[0.6], [0.5], [0.05]], 3, axis=2) ** 0.8 * 2.6


def clock(index, picture):
    image, seconds = Image.fromarray(picture), 9 * 3600 + 59 * 60 + 42 + index // RATE
    text = f"2026-03-01 {seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    ImageDraw.Draw(image).text((6, 4), text, "white", ImageFont.load_default(12), stroke_width=1, stroke_fill="black")
    return np.asarray(image)


def far_boat(index, picture, enters=400, leaves=700):
    image, left, top = Image.fromarray(picture), 60 + (index - enters) // 3, picture.shape[0] * 2 // 5
    if enters <= index < leaves:
        ImageDraw.Draw(image).rectangle((left, top, left + 11, top + 4), (235, 235, 225))
    return np.asarray(image)


def applied(change, pictures):
    return (np.clip(change(index, picture), 0, 255).astype(np.uint8) for index, picture in enumerate(pictures))
