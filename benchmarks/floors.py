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
            container.streams.video[0].thread_type = "AUTO"
            deque(container.decode(video=0), maxlen=0)


def plain_loop(path: str) -> None:
    """Decoding and the detector, with no Dask, no Zarr and nothing stored."""
    import numpy as np

    from dynbg_batch.models.detector import Detector
    from dynbg_batch.models.layout import Layout
    from dynbg_batch.models.settings import Settings
    from dynbg_batch.video.decode import Decoding
    from dynbg_batch.video.probe import analysed_shape
    from dynbg_batch.video.scan import scan

    scanned, batch = scan(path), 32
    layout = Layout(Settings(), analysed_shape(scanned.info.shape, None)[1], scanned.info.shape)
    detector, state, frames, conditions = Detector(layout), None, {}, {}
    model = detector.tile_model(layout.tiles(4096)[0], None)

    def score_oldest() -> None:
        count = len(conditions[number := min(frames)])
        ahead = np.concatenate(list(conditions.values()))
        scores = model.advance(ahead, lambda index: frames[index // batch].between(index % batch, batch), count)
        detector.detect(scores, conditions.pop(number))
        del frames[number]

    for number, decoded in enumerate(Decoding(scanned.span(0, scanned.frames), layout.shape).batches(batch)):
        seconds = scanned.seconds[number * batch :][: len(decoded.luma)]
        thumbnails = detector.thumbnails(decoded)
        state, conditions[number] = detector.survey(state, thumbnails, seconds, np.zeros(len(seconds), bool))
        frames[number] = decoded
        if (len(frames) - 1) * batch >= layout.lookahead:
            score_oldest()
    while frames:
        score_oldest()


def bare_cluster() -> None:
    from distributed import Client, LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        Client(cluster).close()


if __name__ == "__main__":
    {floor.__name__: floor for floor in (decode, plain_loop, bare_cluster)}[sys.argv[1]](*sys.argv[2:])
