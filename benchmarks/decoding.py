"""What it costs to scan, decode in spans and convert a recording, beside one bare pass of FFmpeg's decoder.

python -m benchmarks.decoding [VIDEO...]
"""

import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from dynbg_batch.video.decode import Decoding
from dynbg_batch.video.probe import analysed_shape
from dynbg_batch.video.scan import scan
from dynbg_batch.video.scenes import harbour
from dynbg_batch.video.write import write_video

FAST = {"preset": "superfast", "crf": "26", "g": "50"}
CASES = {  # name: times 480 x 270, frames, encoding
    "270p.mp4": (1, 1000, {"options": FAST}),
    "1080p.mp4": (4, 250, {"options": FAST}),
    "1080p-full-range.ts": (4, 100, {"pix_fmt": "yuvj420p", "options": FAST}),
    "1080p-hevc.mkv": (4, 50, {"codec": "libx265", "options": FAST}),
    "1080p-mjpeg.avi": (4, 50, {"codec": "mjpeg", "pix_fmt": "yuvj422p"}),
    "2160p.mp4": (8, 50, {"options": FAST}),
}


def generate(folder: Path) -> Iterator[Path]:
    small = [Image.fromarray(picture) for picture in harbour().pictures(120, 145)]
    for name, (factor, frames, encoding) in CASES.items():
        large = [
            np.asarray(picture.resize((480 * factor, 270 * factor), Image.Resampling.BILINEAR)) for picture in small
        ]
        yield write_video(folder / name, islice(cycle(large + large[::-1]), frames), **encoding)
    (stills := folder / "1080p-jpegs").mkdir()
    for index, picture in enumerate(small):
        picture.resize((1920, 1080)).save(stills / f"{index}.jpg")
    yield stills


def bare(path: Path) -> None:
    with av.open(f"{path}/%d.jpg" if path.is_dir() else path, options={"threads": "1"}) as container:
        container.streams.video[0].codec_context.thread_count = 1
        deque(container.decode(video=0), maxlen=0)


def ours(path: Path) -> None:
    scanned = scan(str(path))
    _, shape = analysed_shape(scanned.info.shape, None)
    for span in scanned.spans(250):
        deque(Decoding(span, shape).batches(16), maxlen=0)


def cpu_seconds(work: Callable[[Path], None], path: Path) -> float:
    def once() -> float:
        start = time.process_time()
        work(path)
        return time.process_time() - start

    return min(once() for _ in range(3))


if __name__ == "__main__":
    print(f"{'':24}{'bare ms/frame':>14}{'ours ms/frame':>14}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as scratch:
        for path in map(Path, sys.argv[1:] or generate(Path(scratch))):
            floor, cost = (1000 * cpu_seconds(work, path) / scan(str(path)).frames for work in (bare, ours))
            print(f"{path.name:24}{floor:14.2f}{cost:14.2f}{cost / floor:7.2f}", flush=True)
