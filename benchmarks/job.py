"""Whole jobs on two cores, start to finish, beside DVR-Scan, one worker, a plain loop and decoding alone."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks.harness import DYNBG, Cost, Footage, Row, job, measure

FULL_HD, LONG_SECONDS, CLIPS = "1920x1080", 360, 100


@cache
def ours(source: Path, cores: int) -> Cost:
    return job(source, cores=cores)


@cache
def floor(*arguments: object, cores: int) -> float:
    return measure(sys.executable, "-m", "benchmarks.floors", *arguments, cores=cores).seconds


def forget() -> None:
    """Rows share measurements until this is called."""
    ours.cache_clear()
    floor.cache_clear()


def timed(source: Path) -> str:
    return f"{ours(source, 2).seconds:.1f} s (decoding alone {floor('decode', source, cores=2):.1f} s)"


def dvr_scan(footage: Footage, program: str | None) -> Iterator[Row]:
    if not program:
        print("DVR-Scan was not found; give --dvr-scan", file=sys.stderr)
        return
    cases = (
        ("1080p, 2 minutes", footage.street(FULL_HD, 120), "≥ 3"),
        ("720x480, busy, 4 minutes", footage.busy(4), "≥ 1.5"),
    )
    for what, source, target in cases:
        peer = measure(Path(program).absolute(), "-i", source, "-so", "-q").seconds
        ratio = peer / ours(source, 2).seconds
        yield Row(f"{what}: DVR-Scan / ours", timed(source), f"`dvr-scan -so` {peer:.1f} s", ratio, target)


def workers(footage: Footage) -> Iterator[Row]:
    long, short = footage.street(FULL_HD, LONG_SECONDS), footage.clips("480x270", CLIPS)
    for what, source in ("1080p, 6 minutes", long), (f"{CLIPS} ten-second clips at 270p", short):
        one, two = ours(source, 1).seconds, ours(source, 2).seconds
        yield Row(f"{what}: one worker / two", timed(source), f"one on one core {one:.1f} s", one / two, "≥ 1.8")


def overhead(footage: Footage) -> Iterator[Row]:
    source = footage.street(FULL_HD, LONG_SECONDS)
    plain, whole = floor("plain_loop", source, cores=1), ours(source, 1).seconds
    what = "1080p, 6 minutes, one core: job / plain loop"
    yield Row(what, f"{whole:.1f} s", f"decoding and the model {plain:.1f} s", whole / plain, "≤ 1.2")


def memory(footage: Footage) -> Iterator[Row]:
    tenth, whole = (ours(footage.street(FULL_HD, LONG_SECONDS // part), 2).memory / 1e9 for part in (10, 1))
    what = "peak memory, 1080p, two workers: 6 minutes / 36 s"
    yield Row(what, f"{whole:.2f} GB", f"{tenth:.2f} GB", whole / tenth, "≤ 1.2, and under 3 GB")


def start_up(footage: Footage) -> Iterator[Row]:
    bare, clip = floor("bare_cluster", cores=2), job(footage.street("640x360", 1)).seconds
    times = f"{clip:.1f} s (`--help` {measure(DYNBG, '--help').seconds:.2f} s)"
    yield Row("a one-second clip / a bare cluster", times, f"its start and stop {bare:.1f} s", clip / bare, "≤ 3")
