"""Makes the README's pictures, from generated footage. That of the report needs Chromium.

python -m benchmarks.pictures demo|report
"""

import argparse
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import dynbg_batch
from dynbg_batch.cli.demo import demo
from dynbg_batch.video.scenes import Boat, Scene

IMAGES = Path(__file__).parents[1] / "docs" / "images"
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


def of_report(folder: Path) -> Path:
    """A morning with a gap and an empty file, down to the first row of its events."""
    record(folder / "recordings")
    options = {"camera": "Harbour entrance", "timezone": "Europe/Oslo", "report": folder / "report.html"}
    dynbg_batch.run(folder / "recordings", folder / "results.zarr", **options)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1100, "height": 2000})
        page.goto((folder / "report.html").as_uri())
        card = page.locator(".gallery > button").first.bounding_box()
        shown = {"x": 0, "y": 0, "width": 1100, "height": card["y"] + card["height"] + 10}
        page.screenshot(path=folder / "report.png", clip=shown)
    return folder / "report.png"


def of_demo(folder: Path) -> Path:
    demo(folder)
    return folder / "frame-and-mask.png"


def main() -> None:
    makers = {"demo": of_demo, "report": of_report}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", choices=makers)
    name = parser.parse_args().picture
    with tempfile.TemporaryDirectory() as folder, Image.open(makers[name](Path(folder))) as picture:
        small = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
    small.save(IMAGES / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
