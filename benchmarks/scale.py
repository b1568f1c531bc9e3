"""How a job, its store and its scheduler bear a large archive, and what one camera needs.

python -m benchmarks.scale [--recordings N] [--clips N] [--only ROWS...]
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path

import numpy as np
import psutil

import dynbg_batch
from benchmarks.harness import DYNBG, Footage, Row, footage_in, job, measure, options, print_table, separate_cluster
from dynbg_batch.store import index
from dynbg_batch.store.arrays import Appender
from dynbg_batch.store.leases import Holder
from dynbg_batch.store.place import place
from dynbg_batch.store.records import Stretch, camera_key, video_id
from dynbg_batch.store.root import Store

CAMERAS, FILES_A_DAY, FRAMES_A_FILE = [f"camera-{number}" for number in range(40)], 288, 7500
FIRST_DAY = datetime(2026, 3, 1, tzinfo=UTC)

LIST = "import os, sys; [os.stat(f'{top}/{name}') for top, _, names in os.walk(sys.argv[1]) for name in names]"
OPEN = "import sys, dynbg_batch; dynbg_batch.open_archive(sys.argv[1]).camera('camera-0', '2026-03-01', '2026-03-02')"


def pretend_day(example: Stretch, camera: str, day: datetime, folder: Path) -> Stretch:
    """The record of a day of five-minute files, which are made as empty ones."""
    folder.mkdir(parents=True)
    (video,), videos = example.videos.values(), []
    for number in range(FILES_A_DAY):
        start = day + timedelta(minutes=5 * number)
        (path := folder / f"{start:%Y%m%d_%H%M%S}.mp4").touch()
        file = {"id": video_id(path.stem, camera), "path": str(path), "size": 0, "modified": path.stat().st_mtime}
        rows = {"first": number * FRAMES_A_FILE, "frames": FRAMES_A_FILE, "start": start, "duration": 300.0}
        videos.append(replace(video, **file, **rows, content=os.urandom(16).hex(), head=os.urandom(16).hex()))
    edition = example.editions[1]
    arrays = {name: replace(array, rows=FILES_A_DAY * FRAMES_A_FILE) for name, array in edition.arrays.items()}
    editions = {1: replace(edition, arrays=arrays, start=day, checkpoint=None)}
    return Stretch(camera_key(camera, day.date()), camera, "UTC", {video.id: video for video in videos}, editions)


def pretend_archive(clip: Path, folder: Path, recordings: int) -> None:
    """Copies of a real record, with a real index. Of the arrays, only what opening the first day reads is there."""
    dynbg_batch.run(clip, folder / "example.zarr", camera="example", progress=False)
    (example,) = (small := Store.open(folder / "example.zarr")).read_many(small.keys())
    (store := Store(place(folder / "results.zarr"))).create()
    holder = Holder(store, str(folder))
    days = ((camera, FIRST_DAY + timedelta(day)) for day in count() for camera in CAMERAS)
    for camera, day in islice(days, -(-recordings // FILES_A_DAY)):
        holder.store.commit(pretend_day(example, camera, day, folder / "recordings" / camera / f"{day:%F}"))
    array = replace(example.editions[1].arrays["time"], rows=0)
    times = Appender(store.place, f"{camera_key(CAMERAS[0], FIRST_DAY.date())}/1/time", array)
    times.append(round(FIRST_DAY.timestamp() * 1e6) + 40_000 * np.arange(FILES_A_DAY * FRAMES_A_FILE))
    times.close()
    holder.store.publish(times.shards)
    index.update(holder)
    holder.close()
    cameras = [f"[cameras.{path.name}]\nsources = '{path}'" for path in (folder / "recordings").iterdir()]
    (folder / "job.toml").write_text("\n".join(["out = 'results.zarr'", *cameras]))


def archive(footage: Footage, given: argparse.Namespace) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        pretend_archive(footage.street("640x360", 1), folder := Path(temporary), given.recordings)
        listing = measure(sys.executable, "-c", LIST, folder / "recordings").seconds
        commands = {
            "a run with nothing new": (DYNBG, "run", folder / "job.toml"),
            "`dynbg status`": (DYNBG, "status", folder / "results.zarr"),
            "opening one camera-day": (sys.executable, "-c", OPEN, folder / "results.zarr"),
        }
        for what, command in commands.items():
            seconds, memory, _ = measure(*command)
            what, cost = f"{given.recordings:,} recordings: {what}", f"{seconds:.1f} s, {memory / 1e9:.2f} GB"
            yield Row(what, cost, f"listing them {listing:.1f} s", seconds / listing, "≤ 10, or 5 s")


def scheduler(footage: Footage, given: argparse.Namespace) -> Iterator[Row]:
    """Tiny tiles make many tasks. Dask's logs of recent messages are shortened, so that the first job fills them."""
    os.environ["DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH"] = "20"
    sizes, tiny = [], {"progress": False, "tile": 32, "segment_frames": 50}
    clip = footage.ffmpeg("keyframes-12s.mp4", "-i", footage.street("320x180", 12), "-g", 50, "-sc_threshold", 0)
    with tempfile.TemporaryDirectory() as folder, separate_cluster() as client:
        for store in "abc":
            dynbg_batch.run(clip, Path(folder, store), client=client, **tiny)
            pid, tasks = client.run_on_scheduler(lambda dask_scheduler: (os.getpid(), dask_scheduler.n_tasks))
            sizes.append((psutil.Process(pid).memory_info().rss, tasks))
    before, after = (f"{size / 1e6:.0f} MB after {tasks:,} tasks" for size, tasks in (sizes[0], sizes[-1]))
    yield Row("a scheduler's memory, later / earlier", after, before, sizes[-1][0] / sizes[0][0], "no growth")


def clips(footage: Footage, given: argparse.Namespace) -> Iterator[Row]:
    def rates(source: Path, count: int, *flags: str) -> tuple[float, str]:
        cost, frames = job(source, *flags), 250 * count
        return frames / cost.seconds, f"{frames / cost.seconds:,.0f} frames/s ({frames / cost.cpu_seconds:,.0f} a core)"

    size, joined = "320x240", min(given.clips, 200)
    long, beside = rates(footage.looped(footage.street(size, 10), joined), joined)
    for kind, flags in {"of one camera": ["--camera", "pier"], "standing alone": []}.items():
        short, ours = rates(footage.clips(size, given.clips), given.clips, *flags)
        what = f"{given.clips:,} ten-second clips at 240p, {kind} / one long file"
        yield Row(what, ours, beside, short / long, "≥ 0.5")


def cores(footage: Footage, given: argparse.Namespace) -> Iterator[Row]:
    """Doubling up to the cores of this machine. Each worker gets two of the many videos."""
    counts, minute = [2**n for n in range(len(os.sched_getaffinity(0)).bit_length())], footage.street("1920x1080", 60)
    jobs = {
        "one video of 4 minutes": lambda workers: (footage.looped(minute, 4), 6000),
        "two videos of a minute for each": lambda workers: (footage.copies(minute, 2 * workers, 60), 3000 * workers),
    }
    for what, work in jobs.items():
        rates = {}
        for workers in counts:
            source, frames = work(workers)
            rates[workers] = frames / (cost := job(source, cores=workers)).seconds
            ours, one = f"{rates[workers]:,.0f} frames/s, {cost.memory / 1e9:.1f} GB", f"one worker {rates[1]:.0f}"
            yield Row(f"1080p, {workers} workers, {what}", ours, one, rates[workers] / rates[1], "")


def print_needs(footage: Footage) -> None:
    """Of one worker on one core, with start-up taken off."""
    print(
        "\n| footage | frames a CPU second | memory | masks | objects and counts | pictures | snapshots |\n|"
        + "---|" * 7
    )
    start_up = job(footage.street("640x360", 1), cores=1).cpu_seconds
    sources = {f"street, {size}": footage.street(size, 60) for size in ("1280x720", "1920x1080")}
    for what, source in (sources | {"tree in gusts, 720x480": footage.busy(1)}).items():
        with tempfile.TemporaryDirectory() as store:
            _, memory, seconds = measure(DYNBG, "run", source, "--out", store, cores=1)
            frames, sizes = dynbg_batch.open_archive(store).videos["frames"].sum(), Counter[str]()
            for shard in Path(store).glob("videos/*/1/*/c.*"):
                kind = shard.parent.name.partition("_")[0]
                sizes[kind if kind in ("mask", "picture", "snapshot") else "other"] += shard.stat().st_size
        # A clip has one snapshot, as an hour has. Its one picture of the scene is counted too often.
        hourly = [sizes[kind] * 90_000 / frames for kind in ("mask", "other", "picture")] + [sizes["snapshot"]]
        cells = [what, f"{frames / (seconds - start_up):.0f}", f"{memory / 1e9:.1f} GB"]
        print("|", " | ".join(cells + [f"{size / 1e6:.1f} MB/h" for size in hourly]), "|", flush=True)


def main() -> None:
    groups = {group.__name__: group for group in (archive, scheduler, clips, cores)}
    parser = options(__doc__, [*groups, "needs"])
    parser.add_argument("--recordings", type=int, default=100_000)
    parser.add_argument("--clips", type=int, default=2000)
    given = parser.parse_args()
    with footage_in(given.footage) as footage:
        print_table(row for name in given.only if name in groups for row in groups[name](footage, given))
        if "needs" in given.only:
            print_needs(footage)


if __name__ == "__main__":
    main()
