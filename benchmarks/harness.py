"""Times whole commands, and makes the footage that they work on. It needs Linux."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from distributed import Client, SubprocessCluster
from imageio_ffmpeg import get_ffmpeg_exe

from dynbg_batch.video.scenes import harbour

DYNBG = Path(sys.executable).with_name("dynbg")
CHECKOUT = Path(__file__).absolute().parents[1]
SHARED = CHECKOUT.parent / "shared" / "data"


class Cost(NamedTuple):
    seconds: float
    memory: int  # the peak of the resident sizes of all its processes together, which counts shared pages in each
    cpu_seconds: float  # of all its processes, as last seen


def measure(*command: object, cores: int = 2) -> Cost:
    """Run a command to its end, held to the first of this process's cores."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    sizes, used, ended = [0], {}, threading.Event()

    def watch() -> None:
        while not ended.wait(0.2):
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                sizes.append(sum(each.memory_info().rss for each in family))
                used.update({each.pid: sum(each.cpu_times()[:2]) for each in family})

    with tempfile.TemporaryFile("w+") as log:
        began = time.perf_counter()
        process = psutil.Popen(["taskset", "-c", allowed, *map(str, command)], stdout=log, stderr=log, cwd=CHECKOUT)
        threading.Thread(target=watch, daemon=True).start()
        status, seconds = process.wait(), time.perf_counter() - began
        ended.set()
        if status:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()}")
    return Cost(seconds, max(sizes), sum(used.values()))


def job(source: Path, *options: object, cores: int = 2) -> Cost:
    """`dynbg run` into a new store, with a worker for each core."""
    with tempfile.TemporaryDirectory() as store:
        return measure(DYNBG, "run", source, "--out", store, *options, cores=cores)


class Footage:
    """Clips cut from real footage where that is at hand, and otherwise from a generated harbour. All have 25 fps."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def busy(self, times: int) -> Path:
        """A tree in gusts, at 720 x 480."""
        return self.looped(self.source("labelled/fall.mp4"), times)

    def street(self, size: str, seconds: int) -> Path:
        """Beyond 12 seconds, it repeats."""
        once = self.ffmpeg(
            f"{size}-{min(seconds, 12)}s.mp4",
            *("-i", self.source("formats/street-720p.mp4"), "-t", min(seconds, 12), "-s", size, "-c:v", "libx264"),
        )
        return self.looped(once, seconds // 12) if seconds > 12 else once

    def clips(self, size: str, count: int) -> Path:
        return self.copies(self.street(size, 10), count, 10)

    def copies(self, clip: Path, count: int, seconds: int) -> Path:
        """A folder of recordings that follow each other."""
        (folder := self.folder / f"{count}-of-{clip.stem}").mkdir(exist_ok=True)
        for start in range(1772323200, 1772323200 + count * seconds, seconds):
            with suppress(FileExistsError):
                (folder / time.strftime("%Y%m%d_%H%M%S.mp4", time.gmtime(start))).symlink_to(clip)
        return folder

    def looped(self, source: Path, times: int) -> Path:
        return self.ffmpeg(f"{source.stem}-x{times}.mp4", "-stream_loop", times - 1, "-i", source, "-c", "copy")

    def jpegs(self, source: Path) -> Path:
        if not (folder := self.folder / f"{source.stem}-jpegs").exists():
            folder.mkdir()
            subprocess.run([get_ffmpeg_exe(), "-v", "error", "-i", source, "-q", "4", folder / "%d.jpg"], check=True)
        return folder

    def source(self, name: str) -> Path:
        made = self.folder / "harbour.mp4"
        return SHARED / name if SHARED.is_dir() else made if made.exists() else harbour(600, (480, 720)).write(made)

    def ffmpeg(self, name: str, *arguments: object) -> Path:
        target, draft = self.folder / name, self.folder / f"draft-{name}"
        if not target.exists():
            subprocess.run([get_ffmpeg_exe(), "-v", "error", "-y", *map(str, arguments), "-an", draft], check=True)
            draft.rename(target)
        return target


@contextmanager
def footage_in(folder: Path | None) -> Iterator[Footage]:
    """The clips stay for the next run if a folder is given. The kernels are compiled before anything is timed."""
    with tempfile.TemporaryDirectory() as temporary:
        footage = Footage(folder.absolute() if folder else Path(temporary))
        footage.folder.mkdir(exist_ok=True)
        job(footage.street("640x360", 1))
        yield footage


@contextmanager
def separate_cluster() -> Iterator[Client]:
    """A scheduler and two workers on loopback, each a process of its own."""
    os.environ["PATH"] = f"{DYNBG.parent}{os.pathsep}{os.environ['PATH']}"  # they are started with `dask`
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    sizes = {"n_workers": 2, "threads_per_worker": 1}
    with (
        SubprocessCluster(silence_logs=40, worker_kwargs=loopback, **sizes, **loopback) as cluster,
        Client(cluster) as client,
    ):
        client.wait_for_workers(2)
        yield client


def options(description: str, groups: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=groups, default=list(groups), help="which rows to measure")
    parser.add_argument("--footage", type=Path, help="a folder in which to keep the clips for the next run")
    return parser


class Row(NamedTuple):
    what: str
    ours: str
    beside: str
    ratio: float
    target: str
    spread: str = ""


def print_table(rows: Iterable[Row]) -> None:
    print("| what | dynbg | beside | ratio | target |\n|---|---|---|---|---|")
    for row in rows:
        print(
            f"| {row.what} | {row.ours} | {row.beside} | **{row.ratio:.2f}**{row.spread} | {row.target} |", flush=True
        )
