"""Whole jobs on two cores, on many kinds of input and in every way of running one.

python -m benchmarks.inputs
"""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection

from moto.server import ThreadedMotoServer

from benchmarks.harness import DYNBG, Footage, Row, footage_in, job, measure, options, print_table, separate_cluster
from dynbg_batch.store.place import Bucket

FROM_PYTHON = "import sys, dynbg_batch; dynbg_batch.run(*sys.argv[1:])"


def kinds(footage: Footage) -> Iterator[Row]:
    fast, hd = ("-preset", "ultrafast", "-g", 50), footage.street("1280x720", 12)
    uhd = footage.ffmpeg("2160p.mp4", "-i", hd, "-t", 4, "-s", "3840x2160", "-c:v", "libx264", *fast)
    grey = footage.ffmpeg("grey.mp4", "-i", hd, "-pix_fmt", "gray", "-c:v", "libx264", *fast)
    hevc = footage.ffmpeg("hevc.mp4", "-i", hd, "-c:v", "libx265", "-x265-params", "log-level=none", *fast)
    sources = {
        "240p, 10 minutes": footage.street("320x240", 600),
        "720p, 48 s": footage.looped(hd, 4),
        "720p, grey, 48 s": footage.looped(grey, 4),
        "720p, HEVC, 48 s": footage.looped(hevc, 4),
        "720p, a folder of 1,200 JPEGs": footage.jpegs(footage.looped(hd, 4)),
        "4K, 16 s": footage.looped(uhd, 4),
    }
    for what, source in sources.items():
        ours, floor = job(source), measure(sys.executable, "-m", "benchmarks.floors", "decode", source)
        times = f"{ours.cpu_seconds:.1f} s of CPU ({ours.seconds:.1f} s on the clock, {ours.memory / 1e9:.1f} GB)"
        yield Row(what, times, f"decoding alone {floor.cpu_seconds:.1f} s", ours.cpu_seconds / floor.cpu_seconds, "")


def ways(footage: Footage) -> Iterator[Row]:
    source = footage.street("1280x720", 48)
    usual = job(source).seconds

    def row(what: str, seconds: float) -> Row:
        return Row(f"720p, 48 s: {what}", f"{seconds:.1f} s", f"the command {usual:.1f} s", seconds / usual, "")

    with tempfile.TemporaryDirectory() as store:
        yield row("from Python", measure(sys.executable, "-c", FROM_PYTHON, source, store).seconds)
    with separate_cluster() as client:
        yield row("on a cluster that has just started", job(source, "--scheduler", client.scheduler.address).seconds)
    with bucket() as url:
        Bucket(url).put(source.name, source.read_bytes())
        command = DYNBG, "run", f"{url}/{source.name}", "--out"
        yield row("source and store on S3 (moto)", measure(*command, f"{url}/a").seconds)
        yield row("scratch there too", measure(*command, f"{url}/b", "--scratch", f"{url}/scratch").seconds)
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        yield row("the first run, which compiles", job(source).seconds)
    del os.environ["NUMBA_CACHE_DIR"]


@contextmanager
def bucket() -> Iterator[str]:
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    (server := ThreadedMotoServer("127.0.0.1", port=0, verbose=False)).start()
    address = f"127.0.0.1:{server.get_host_and_port()[1]}"
    os.environ.update(AWS_ENDPOINT_URL=f"http://{address}", AWS_ACCESS_KEY_ID="key", AWS_SECRET_ACCESS_KEY="secret")
    (connection := HTTPConnection(address)).request("PUT", "/benchmark")
    connection.getresponse()
    yield "s3://benchmark"
    server.stop()


def main() -> None:
    groups = {group.__name__: group for group in (kinds, ways)}
    given = options(__doc__, groups).parse_args()
    with footage_in(given.footage) as footage:
        print_table(row for name in given.only for row in groups[name](footage))


if __name__ == "__main__":
    main()
