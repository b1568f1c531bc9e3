"""Makes docs/images/report.png: the report of a job on a morning of generated footage. It needs Chromium."""

import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import dynbg_batch
from dynbg_batch.video.scenes import Boat, Scene

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
FILES, FILE_SECONDS, MISSING, EMPTY = 15, 600, 5, 11
COLOURS = [(190, 45, 35), (235, 180, 40), (230, 230, 225), (200, 90, 30)]


def boats():
    """Outward in the near lane, inward in the far one, and now and then a yacht between them."""
    random, enters = np.random.default_rng(3), 320
    while enters < FILES * FILE_SECONDS - 100:
        lane, seconds = random.choice(3, p=[0.5, 0.3, 0.2]), int(random.integers(35, 70))
        waterline = (0.88, 0.46, 0.66)[lane] + random.uniform(-0.02, 0.02)
        length = (0.24, 0.11, 0.12)[lane] * random.uniform(0.75, 1.2)
        yield Boat(enters, enters + seconds, waterline, length, COLOURS[random.integers(4)], lane == 2, lane == 1)
        enters += seconds + 15 + int(random.exponential(150))


def record(folder):
    scene = Scene(FILES * FILE_SECONDS, (216, 384), rate=1, boats=tuple(boats()))
    for number in range(FILES):
        path = folder / f"{datetime(2026, 6, 17, 5, 30) + timedelta(seconds=number * FILE_SECONDS):%Y%m%d_%H%M%S}.mp4"
        if number == EMPTY:
            path.touch()
        elif number != MISSING:
            scene.write(path, number * FILE_SECONDS, (number + 1) * FILE_SECONDS, options={"preset": "ultrafast"})


def main():
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        record(folder / "recordings")
        options = {"camera": "Harbour entrance", "timezone": "Europe/Oslo", "report": folder / "report.html"}
        dynbg_batch.run(folder / "recordings", folder / "results.zarr", **options)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1100, "height": 2000})
        page.goto((folder / "report.html").as_uri())
        card = page.locator(".gallery > button").first.bounding_box()
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": 1100, "height": card["y"] + card["height"] + 10})
    Image.open(PICTURE).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
