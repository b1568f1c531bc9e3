"""Table 1 of the dynamic texture paper, on other water.

python -m benchmarks.papers.dtm
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers import baselines, water
from benchmarks.papers.footage import Clip, arguments, decode, print_table, published_scores, real_labels
from dynbg_batch.analysis.evaluation import Curve, compare
from dynbg_batch.analysis.evaluation_plot import draw_curves
from dynbg_batch.models.data import THRESHOLD, Bytes

THRESHOLDS = -np.array([300, 360, 430, 510, 600, 700, 820, 960, 1150, 1400, 1750, 2300, 3200, 5000, 10000, 30000])
FIXED_THRESHOLD = -2000
MIXTURE_THRESHOLDS = np.geomspace(0.05, 1000, 24)
TRUE_POSITIVE_RATES = 0.55, 0.8, 0.9  # the paper's, for its three scenes


def canoe(path: Path) -> Clip:
    """The first 200 frames show only water. Testing begins a second before the first labels."""
    frames = decode(path)
    return Clip(frames.between(0, 200), frames.between(775, 1189), real_labels(path, 775, 1189))


def curves(clip: Clip, stride: int, thresholds: np.ndarray = THRESHOLDS) -> dict[str, Curve]:
    def of_scores(scores: Bytes) -> Curve:
        return compare(scores >= THRESHOLD, clip.labels, scores).roc

    def of_runs(variant: str) -> Curve:
        runs = (published_scores("dtm", clip, variant=variant, stride=stride, threshold=T) for T in thresholds)
        return baselines.curve_of_runs(compare(scores >= THRESHOLD, clip.labels) for scores in runs)

    luma, trained = np.concatenate([clip.training.luma, clip.frames.luma]), len(clip.training.luma)
    samples = luma.reshape(len(luma), -1, 1)
    masks = (baselines.gaussian_mixture(samples, T, 0.01).reshape(luma.shape)[trained:] for T in MIXTURE_THRESHOLDS)
    found = {
        "GMM": baselines.curve_of_runs(compare(mask, clip.labels) for mask in masks),
        "PCA": of_scores(baselines.as_levels(baselines.patch_pca(clip.training.luma, clip.frames.luma, stride))),
    }
    for variant in ("DT", "DTM1", "DTM3", "DTM1x", "DTM3x"):
        # Only with several components does T decide what is learned, so that each point takes a run.
        once = of_scores(published_scores("dtm", clip, variant=variant, stride=stride, threshold=FIXED_THRESHOLD))
        found |= {variant: of_runs(variant), f"{variant}, fixed (49)": once} if "3" in variant else {variant: once}
    return found


def main() -> None:
    options = arguments(__doc__).parse_args()
    scenes = {"drifting boat": (water.drifting(), 4), "boats with wakes": (water.with_wakes(), 4)}
    if (path := options.clips / "canoe.mp4").exists():
        scenes["canoe"] = canoe(path), 8
    figure = Figure(figsize=(4.8 * len(scenes), 4.6), layout="constrained")
    for axes, (name, (clip, stride)) in zip(figure.subplots(1, len(scenes)), scenes.items(), strict=True):
        found = curves(clip, stride)
        rows = [["AUC", *(f"{curve.area:.4f}" for curve in found.values())]]
        for rate in TRUE_POSITIVE_RATES:
            rows.append([f"FPR at {rate}", *(f"{curve.false_positive_rate_at(rate):.4f}" for curve in found.values())])
        print_table([f"{name}, stride {stride}", *found], rows)
        draw_curves(axes, found)
        axes.set_title(name)
    options.figures.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.figures / "dtm-roc.png", dpi=90)


if __name__ == "__main__":
    main()
