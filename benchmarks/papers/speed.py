"""CPU time of the published models beside the tests' NumPy references, on generated water.

python -m benchmarks.papers.speed
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.papers.footage import Clip, encoded, print_table, published_scores
from dynbg_batch.models.paper.settings import PaperDTM, PaperSILK
from dynbg_batch.video.scenes import harbour
from tests.models import dtm_reference, silk_paper_reference

TRAINING, FRAMES, SHAPE, STRIDE = 20, 200, (96, 128), 4
REFERENCE_PATCHES = [np.s_[:, top : top + 7, 60:67] for top in (40, 70)]


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _numpy_dtm(clip: Clip, settings: PaperDTM) -> None:
    m, n, q, frames, count = settings.sizes
    for patch in REFERENCE_PATCHES:
        training, volumes = (dtm_reference.windows(part.luma[patch].reshape(-1, m), frames) for part in clip[:2])
        mixture = dtm_reference.Mixture(training, n, count, q if q < m else None)
        for volume in volumes:
            if settings.adaptive:  # this scores the volume too
                mixture.update(volume, settings.alpha, settings.beta, -settings.least_log_likelihood, settings.sigma)
            else:
                mixture.costs(volume)


def _numpy_silk(clip: Clip, settings: PaperSILK) -> None:
    luma, chroma = (np.concatenate(planes) for planes in zip(clip.training, clip.frames, strict=True))
    colours = np.concatenate([luma[:, None, ::2, ::2], chroma], axis=1)[:, :, ::2, ::2].reshape(len(luma), 3, -1).mT
    buffer = settings.buffer if settings.variant == "SILK" else None
    silk_paper_reference.run(colours, settings.bandwidth, settings.damping, settings.cutoff, buffer)


def main() -> None:
    frames = encoded(harbour(TRAINING + FRAMES, SHAPE).pictures())
    clip = Clip(frames.between(0, TRAINING), frames.between(TRAINING, TRAINING + FRAMES), np.empty(0, np.uint8))
    pixels, rows = SHAPE[0] * SHAPE[1], []
    for variant in ("DT", "DTM1", "DTM3", "DTM1x", "DTM3x", "SILK", "ILK"):
        if variant.startswith("DT"):
            settings, reference, model = PaperDTM(variant=variant, stride=STRIDE), _numpy_dtm, "dtm"
            locations, reference_locations = pixels // STRIDE**2, len(REFERENCE_PATCHES)
        else:
            settings, reference, model = PaperSILK(variant=variant), _numpy_silk, "silk"
            locations, reference_locations = pixels, pixels // 16
        options = settings.model_dump(exclude_defaults=True)
        published_scores(model, clip._replace(frames=clip.training), **options)  # loads the kernels
        ours = _seconds(partial(published_scores, model, clip, **options)) / (locations * FRAMES)
        numpy = _seconds(partial(reference, clip, settings)) / (reference_locations * FRAMES)
        rows.append([variant, f"{ours * 1e6:.3g}", f"{numpy * 1e6:.4g}", f"{numpy / ours:.0f}"])
    print_table(["µs for a location and frame", "preset", "NumPy reference", "ratio"], rows)


if __name__ == "__main__":
    main()
