"""What a job cannot do without, as commands to time it against.

python -m benchmarks.floors decode|plain_loop PATH
python -m benchmarks.floors bare_cluster
"""

import sys
from collections import deque
from pathlib import Path


def decode(path: str) -> None:
    """The floor: FFmpeg's decoder with all the cores that it is given, and nothing else."""
    import av

    files = sorted(Path(path).iterdir()) if Path(path).is_dir() else [Path(path)]
    for file in [f"{path}/%d.jpg"] if files[0].suffix == ".jpg" else files:
        with av.open(file) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            deque(container.decode(video=0), maxlen=0)


def plain_loop(path: str) -> None:
    """Decoding and the detector, with no Dask, no Zarr and nothing stored."""
    from benchmarks.loop import BATCH, detections
    from dynbg_batch.models.layout import Layout
    from dynbg_batch.models.settings import Settings
    from dynbg_batch.video.decode import Decoding
    from dynbg_batch.video.probe import analysed_shape
    from dynbg_batch.video.scan import scan

    scanned = scan(path)
    layout = Layout(Settings(), analysed_shape(scanned.info.shape, None)[1], scanned.info.shape)
    batches = Decoding(scanned.span(0, scanned.frames), layout.shape).batches(BATCH)
    deque(detections(layout, batches, scanned.seconds), maxlen=0)


def bare_cluster() -> None:
    from distributed import Client, LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        Client(cluster).close()


if __name__ == "__main__":
    {floor.__name__: floor for floor in (decode, plain_loop, bare_cluster)}[sys.argv[1]](*sys.argv[2:])
