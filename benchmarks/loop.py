"""The detector in a plain loop, with no Dask, no Zarr and nothing stored."""

from collections.abc import Iterable, Iterator

import numpy as np

from dynbg_batch.models.data import Detection, Frames
from dynbg_batch.models.detector import Detector
from dynbg_batch.models.layout import Layout

BATCH = 32


def detections(layout: Layout, batches: Iterable[Frames], seconds: np.ndarray) -> Iterator[Detection]:
    """One for each batch. All but the last have BATCH frames."""
    detector, state, frames, conditions = Detector(layout), None, {}, {}
    model = detector.tile_model(layout.tiles(4096)[0], None)

    def detect_oldest() -> Detection:
        count = len(conditions[number := min(frames)])
        ahead = np.concatenate(list(conditions.values()), dtype=conditions[number].dtype)
        scores = model.advance(ahead, lambda index: frames[index // BATCH].between(index % BATCH, BATCH), count)
        del frames[number]
        return detector.detect(scores, conditions.pop(number))

    for number, batch in enumerate(batches):
        times, frames[number] = seconds[number * BATCH :][: len(batch.luma)], batch
        undamaged = np.zeros(len(times), bool)
        state, conditions[number] = detector.survey(state, detector.thumbnails(batch), times, undamaged)
        if (len(frames) - 1) * BATCH >= layout.lookahead:
            yield detect_oldest()
    while frames:
        yield detect_oldest()
