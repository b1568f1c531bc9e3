"""The SILK paper's experiments: synthetic mixtures, and video with a light switch.

python -m benchmarks.papers.silk
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers import baselines, mixtures
from benchmarks.papers.footage import Clip, arguments, decode, encoded, print_table, published_scores, real_labels
from dynbg_batch import ILK, SILK
from dynbg_batch.analysis.evaluation import FOREGROUND, SHADOW, Curve, compare
from dynbg_batch.analysis.evaluation_plot import draw_curves
from dynbg_batch.models.data import Floats, Frames
from dynbg_batch.video.scenes import harbour

TUNING_SEEDS, SEEDS = range(100, 105), range(20)
SCENARIOS = {  # distance, motion, separable
    "separable": (6, "stationary", True),
    **{f"{distance}σ apart": (distance, "stationary", False) for distance in (5, 4, 3, 2)},
    "drifting": (6, "drifting", True),
    "jumping": (6, "jumping", True),
}
SWITCHES, DARKNESS, WARM_UP = (100, 200), 0.4, 100
FALSE_POSITIVE_RATE = 0.01  # at which the paper compares the frame after the switch


def grid(**choices: Any) -> Iterator[dict[str, Any]]:
    return (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def _learner(kind: type[SILK], samples: Floats, **options: float) -> np.ndarray:
    return -np.stack([kind(**options).process(run).value for run in samples.swapaxes(0, 1)], axis=1)


def _candidates() -> dict[str, list[Callable[[Floats], np.ndarray]]]:
    kernels = list(grid(bandwidth=(5, 8, 12, 18), damping=(0.001, 0.003, 0.01, 0.03, 0.1), cutoff=(0.01, 0.05, 0.25)))
    gaussians = grid(
        threshold=(6, 9, 13, 18, 25, 35),
        rate=(0.003, 0.01, 0.03, 0.1),
        components=(2, 3, 5),
        BackgroundRatio=(0.6, 0.75, 0.9),
    )
    densities = grid(bandwidth=(3, 5, 8, 12, 18), past=(10, 20, 50, 100, 300))
    return {
        "FD": [baselines.frame_difference],
        "MF": [baselines.mean_filter],
        "MoG": [partial(baselines.gaussian_mixture, **options) for options in gaussians],
        "KDE": [partial(baselines.kernel_density, **options) for options in densities],
        "ILK": [partial(_learner, ILK, **options) for options in kernels],
        "SILK": [partial(_learner, SILK, **options) for options in kernels],
    }


def fewest_mistakes(scores: np.ndarray, foreground: np.ndarray) -> tuple[int, float]:
    """The least count of mistakes of `scores > threshold`, and that threshold. A mask is taken as it is."""
    if scores.dtype == bool:
        return np.count_nonzero(scores != foreground), 0.5
    levels = np.unique(scores)
    missed = np.searchsorted(np.sort(scores[foreground]), levels, "right")
    false = np.count_nonzero(~foreground) - np.searchsorted(np.sort(scores[~foreground]), levels, "right")
    best = np.argmin(missed + false)
    return (missed + false)[best], levels[best : best + 2].mean()


def mistakes(methods: list[Callable[[Floats], np.ndarray]], scenario: tuple[float, str, bool]) -> np.ndarray:
    """Whether each sample (time, runs) is misjudged, with the parameters that did best on other runs."""
    tuning, test = mixtures.runs(TUNING_SEEDS, *scenario), mixtures.runs(SEEDS, *scenario)
    trials = [fewest_mistakes(method(tuning.samples)[mixtures.WARM_UP :], tuning.foreground) for method in methods]
    best = int(np.argmin([count for count, _ in trials]))
    return (methods[best](test.samples)[mixtures.WARM_UP :] > trials[best][1]) != test.foreground


def synthetic(figures: Path) -> None:
    results = {
        name: {method: mistakes(candidates, scenario) for method, candidates in _candidates().items()}
        for name, scenario in SCENARIOS.items()
    }

    def cell(wrong: np.ndarray) -> str:
        return f"{wrong.sum(axis=0).mean():.1f} ± {wrong.sum(axis=0).std(ddof=1) / np.sqrt(len(SEEDS)):.1f}"

    rows = ([name, *map(cell, found.values())] for name, found in results.items())
    print_table([f"mistakes in {mixtures.COUNTED}", *_candidates()], rows)

    figure = Figure(figsize=(13, 4), layout="constrained")
    stationary, *moving = figure.subplots(1, 3)
    names = [name for name, (_, motion, _) in SCENARIOS.items() if motion == "stationary"]
    for method in _candidates():
        stationary.plot(names, [results[name][method].sum(axis=0).mean() for name in names], "o-", label=method)
        for axes, name in zip(moving, ("drifting", "jumping"), strict=True):
            axes.plot(results[name][method].mean(axis=1).cumsum())
            axes.set(title=name, xlabel="sample")
    stationary.set(title="stationary", ylabel=f"mistakes so far, mean of {len(SEEDS)} runs")
    stationary.legend()
    figure.savefig(figures / "silk-synthetic.png", dpi=90)


def switched(frames: Frames, labels: np.ndarray) -> Clip:
    """The lights go off, and on again."""
    dark = slice(*(WARM_UP + frame for frame in SWITCHES))
    frames.luma[dark] = np.rint(16 + DARKNESS * (frames.luma[dark] - 16.0))
    frames.chroma[dark] = np.rint(128 + DARKNESS * (frames.chroma[dark] - 128.0))
    return Clip(frames.between(0, WARM_UP), frames.between(WARM_UP, len(labels)), labels[WARM_UP:])


def on_video(clip: Clip) -> dict[str, tuple[Curve, np.ndarray]]:
    """For each method's best parameters, its curve and its masks at the paper's false-positive rate."""
    luma, chroma = (np.concatenate(planes) for planes in zip(clip.training, clip.frames, strict=True))
    colours = np.concatenate([luma[:, None], chroma.repeat(2, axis=2).repeat(2, axis=3)], axis=1)
    samples = np.ascontiguousarray(colours.reshape(len(luma), 3, -1).mT, np.float32)

    def tested(found: np.ndarray) -> np.ndarray:
        return found.reshape(luma.shape)[WARM_UP:]

    def of_levels(levels: np.ndarray) -> tuple[Curve, np.ndarray]:
        curve = compare(levels > 0, clip.labels, levels).roc
        return curve, levels >= 256 - np.argmin(abs(curve.false - FALSE_POSITIVE_RATE))

    def of_scores(method: Callable[..., Floats], **options: float) -> tuple[Curve, np.ndarray]:
        return of_levels(baselines.as_levels(tested(method(samples, **options))))

    def of_runs(**options: float) -> tuple[Curve, np.ndarray]:
        masks = [tested(baselines.gaussian_mixture(samples, T, **options)) for T in np.geomspace(0.3, 3000, 14)]
        runs = [compare(mask, clip.labels) for mask in masks]
        nearest = np.argmin([abs(run.false_positive_rate - FALSE_POSITIVE_RATE) for run in runs])
        return baselines.curve_of_runs(runs), masks[nearest]

    kernels = grid(bandwidth=(6, 12, 24), damping=(0.01, 0.1), cutoff=(0.02, 0.2))
    trials = {
        "FD": [of_scores(baselines.frame_difference)],
        "MF": [of_scores(baselines.mean_filter)],
        "MoG": (of_runs(**options) for options in grid(rate=(0.01, 0.03, 0.1), components=(2, 3))),
        "KDE": (
            of_scores(baselines.kernel_density, **options) for options in grid(bandwidth=(6, 12, 24), past=(20, 50))
        ),
        "SILK": (of_levels(published_scores("silk", clip, **options)) for options in kernels),
    }
    return {name: max(results, key=lambda result: result[0].area) for name, results in trials.items()}


def light_switch(clips: Path, figures: Path) -> None:
    scene = harbour(WARM_UP + 300, (90, 160))
    scenes = {"generated harbour": switched(encoded(scene.pictures()), scene.truths() * np.uint8(FOREGROUND))}
    if (path := clips / "highway.mp4").exists():
        scenes["highway"] = switched(
            decode(path, 1000, 2).between(600, 1000), real_labels(path, 600, 1000)[:, ::2, ::2]
        )

    figure = Figure(figsize=(11, 4 * len(scenes)), layout="constrained")
    for (left, right), (name, clip) in zip(figure.subplots(len(scenes), 2, squeeze=False), scenes.items(), strict=True):
        found, background, rows = on_video(clip), clip.labels <= SHADOW, []
        for method, (curve, masks) in found.items():
            rates = (masks & background).sum(axis=(1, 2)) / background.sum(axis=(1, 2))
            overall = compare(masks, clip.labels)
            flooded = np.count_nonzero(rates[SWITCHES[0] : SWITCHES[1]] > 0.05)
            figures_there = curve.area, overall.false_positive_rate, overall.recall, rates[SWITCHES[0] + 1]
            rows.append([method, *(f"{value:.4f}" for value in figures_there), str(flooded)])
            right.plot(rates, label=method)
        print_table([name, "AUC", "FPR", "TPR", "FPR a frame after the switch", "dark frames with FPR over 0.05"], rows)
        draw_curves(left, {method: curve for method, (curve, _) in found.items()})
        left.set_title(name)
        right.set(xlim=(SWITCHES[0] - 5, SWITCHES[0] + 35), xlabel="frame", ylabel="false-positive rate")
        right.set_title(f"lights off at frame {SWITCHES[0]}")
        right.legend()
    figure.savefig(figures / "silk-light-switch.png", dpi=90)


def main() -> None:
    options = arguments(__doc__).parse_args()
    options.figures.mkdir(parents=True, exist_ok=True)
    synthetic(options.figures)
    light_switch(options.clips, options.figures)


if __name__ == "__main__":
    main()
