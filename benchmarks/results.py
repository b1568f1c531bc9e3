"""Times what reads a store, on a small one and on a large generated one.

python -m benchmarks.results [--days N]
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import dynbg_batch
from benchmarks.generated import busy_days, write_store
from benchmarks.harness import DYNBG, measure
from dynbg_batch.units import size_text
from dynbg_batch.video.scenes import harbour

CAMERAS, EVENTS_A_DAY = ("pier", "quay"), 1667


def stores(folder: Path, days: int) -> tuple[Path, Path]:
    """The demo's results; and the same among days of five-minute files, so that both have a recording to export."""
    small, large, scene = folder / "small.zarr", folder / f"large-{days}.zarr", harbour(frames=500)
    if not (clip := folder / "20260301_060000.mp4").exists():
        np.savez_compressed(folder / "labels.npz", frames=range(500), labels=scene.truths() * np.uint8(255))
        dynbg_batch.run(scene.write(clip), small, camera="harbour", keep_score=True, progress=False)
    if not large.exists():
        write_store(shutil.copytree(small, large), busy_days(CAMERAS, days, EVENTS_A_DAY))
    return small, large


def commands(store: Path, camera: str, out: Path) -> dict[str, list]:
    def python(expression: str) -> list:
        return [sys.executable, "-c", f"import dynbg_batch; dynbg_batch.open_archive({str(store)!r}).{expression}"]

    day = "2026-03-01" if camera == "harbour" else "2026-01-12"
    one_day = "--camera", camera, "--since", day, "--until", f"{day}T23:59"
    export = store, "--camera", "harbour", "--overwrite", "--out"
    return {
        "`events`, the first time": [DYNBG, "events", store],
        "`events` again": [DYNBG, "events", store],
        "`events --gap 30`, as CSV": [DYNBG, "events", store, "--gap", 30, "--format", "csv"],
        "`events` of one camera and day": [DYNBG, "events", store, *one_day],
        "`report`, the first time": [DYNBG, "report", store, "--out", out / "report.html"],
        "`report` again": [DYNBG, "report", store, "--out", out / "report.html"],
        "`export clips --outlines`, one of 18 s": [DYNBG, "export", "clips", "--outlines", *export, out],
        "`export overlay`, 500 frames": [DYNBG, "export", "overlay", *export, out / "overlay.mp4"],
        "`export masks`, 500 frames": [DYNBG, "export", "masks", *export, out],
        "`evaluate`, 500 frames": [
            DYNBG,
            "evaluate",
            store,
            store.with_name("labels.npz"),
            "--video",
            "20260301_060000",
        ],
        "`activity()` of one camera": python(f"activity(camera={camera!r}).compute()"),
        "`heat_map()` of one camera": python(f"heat_map(camera={camera!r}).compute()"),
    }


def page_costs(report: Path) -> dict[str, str]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        page.goto(report.as_uri())
        opening = time.perf_counter() - began
        sorting = page.locator("[data-part=order]").last.evaluate(
            "(order) => { const began = performance.now(); order.value = 'largest'; order.onchange();"
            "document.body.offsetHeight; return performance.now() - began; }"
        )
        return {
            "the report's events": page.locator("#total").inner_text(),
            "its size": size_text(report.stat().st_size),
            "opening it in Chromium": f"{opening:.2f} s",
            "sorting a camera's events there": f"{sorting:.0f} ms",
        }


def column(store: Path, camera: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as out:
        os.environ["XDG_CACHE_HOME"] = out
        costs = {name: measure(*line) for name, line in commands(store, camera, Path(out)).items()}
        cells = {name: f"{cost.seconds:.1f} s, {cost.memory / 1e6:.0f} MB" for name, cost in costs.items()}
        return cells | page_costs(Path(out, "report.html"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30, help="of each of the large store's two cameras")
    parser.add_argument("--folder", type=Path, help="keeps the stores for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        (folder := options.folder or Path(temporary)).mkdir(exist_ok=True)
        small, large = map(column, stores(folder, options.days), ("harbour", CAMERAS[0]), strict=True)
    print("| what | small | large |\n|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]} | {large[name]} |")


if __name__ == "__main__":
    main()
