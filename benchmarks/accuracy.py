"""The F-measure of the default models on the labelled clips.

python -m benchmarks.accuracy [--clips FOLDER] [--only TABLES...]

peers   beside the other detectors' scores in peers.jsonl, and a plot of accuracy against cost
parts   with one part of the default changed
copies  on altered copies of the clips
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import cv2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import models
from benchmarks.loop import BATCH, detections
from benchmarks.papers.footage import arguments, decode, print_table
from dynbg_batch.analysis.evaluation import compare
from dynbg_batch.models import layout, survey
from dynbg_batch.models.adaptive import calibration, cleanup, evidence
from dynbg_batch.models.data import Bytes, Frames

LEAST_LONG_FRAMES = 300


class Clip(NamedTuple):
    frames: Frames
    labelled: np.ndarray  # indices of frames
    labels: Bytes
    rate: float = 25

    @classmethod
    def read(cls, path: Path) -> Clip:
        with np.load(path.with_suffix(".labels.npz")) as stored:
            return cls(decode(path), stored["frames"], stored["labels"])

    @property
    def batches(self) -> list[Frames]:
        return [self.frames.between(start, start + BATCH) for start in range(0, len(self.frames.luma), BATCH)]

    @property
    def seconds(self) -> np.ndarray:
        return np.arange(len(self.frames.luma)) / self.rate


def f_measure(clip: Clip, **settings: Any) -> float:
    found = detections(models.layout_for(clip.batches, **settings), clip.batches, clip.seconds)
    batch, place = np.divmod(clip.labelled, BATCH)
    counts = (compare(each.mask[place[batch == n]], clip.labels[batch == n]) for n, each in enumerate(found))
    return reduce(add, counts).f_measure


def each_plane(change: Callable[[Bytes, int], np.ndarray]) -> Callable[[Clip], Clip]:
    """`change` is given one picture's plane, and the value that stands for black or for no colour in it."""

    def altered(clip: Clip) -> Clip:
        luma = np.stack([change(plane, 16).clip(16, 235).astype(np.uint8) for plane in clip.frames.luma])
        chroma = [[change(plane, 128).clip(16, 240).astype(np.uint8) for plane in pair] for pair in clip.frames.chroma]
        return clip._replace(frames=Frames(luma, np.array(chroma)))

    return altered


def noisy(clip: Clip) -> Clip:
    normal, coloured = partial(np.random.default_rng(0).standard_normal, dtype="f4"), np.ptp(clip.frames.chroma[0]) > 4
    spread = {16: 5, 128: 2.5 * coloured}
    return each_plane(lambda plane, zero: plane + spread[zero] * normal(plane.shape) + 0.5)(clip)


def resized(factor: float) -> Callable[[Clip], Clip]:
    def change(plane: Bytes, zero: int) -> Bytes:
        size = np.ceil(np.multiply(plane.shape[::-1], factor)).astype(int)
        return cv2.resize(plane, size, interpolation=cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC)

    return each_plane(change)


def flipped(clip: Clip) -> Clip:
    return each_plane(lambda plane, zero: plane[::-1, ::-1])(clip)._replace(labels=clip.labels[:, ::-1, ::-1])


def thinned(step: int, clip: Clip) -> Clip:
    kept, frames = clip.labelled % step == 0, Frames(*(planes[::step] for planes in clip.frames))
    return Clip(frames, clip.labelled[kept] // step, clip.labels[kept], clip.rate / step)


COPIES: dict[str, Callable[[Clip], Clip]] = {
    "as they are": lambda clip: clip,
    "flipped both ways": flipped,
    "at half size": resized(0.5),
    "at 1.5 times the size": resized(1.5),
    "dimmed to 40%": each_plane(lambda plane, zero: 0.4 * (plane - np.float32(zero)) + zero + 0.5),
    "with noise of 5 grey levels": noisy,
    "grey": each_plane(lambda plane, zero: plane if zero == 16 else np.full_like(plane, zero)),
    "at half the frame rate": partial(thinned, 2),
}


def with_rules(module: Any, **changes: float) -> AbstractContextManager[Any]:
    return patch.object(module, "RULES", module.RULES._replace(**changes))


def with_sizes(supports: int | None = None, **texture: int) -> AbstractContextManager[Any]:
    usual = layout.PARTS["fused"]
    return patch.dict(layout.PARTS, fused=layout.Parts(usual.texture._replace(**texture), supports or usual.supports))


def without_survey(**constants: float) -> AbstractContextManager[Any]:
    def surveyed(*given: Any, usual: Any = survey.survey) -> Any:
        state, conditions = usual(*given)
        for name, value in constants.items():
            conditions[name] = value
        return state, conditions

    return patch.object(survey, "survey", surveyed)


PARTS = {
    "the default": with_sizes(),
    "no texture basis (n = 0)": with_sizes(states=0, rank=0, frames=1),
    "no dynamics (τ = 1)": with_sizes(frames=1),
    "one Gaussian in place of SILK": with_sizes(supports=1),
    "no allowance for gusts": with_rules(calibration, tail_weight=0.0, neighbour_margin=99.0),
    "no shadow test": with_rules(evidence, shadow_surprise=99.0),
    "no ghost test": with_rules(cleanup, ghost=1e9, least_edges=0.0),
    "no hole filling": with_rules(cleanup, hole=0.0),
    "shake not undone": without_survey(shift=0),
    "light not evened out": without_survey(gain=1, offset=0),
    "a mixture (K = 3)": with_sizes(components=3),
    "more states (n = 10)": with_sizes(states=10, rank=10),
    "more support vectors (N = 20)": with_sizes(supports=20),
}


def by_peers(clips: dict[str, Clip], peers: pd.DataFrame) -> dict[str, dict[str, float]]:
    ours = {
        f"`{model}`": {name: f_measure(clip, model=model) for name, clip in clips.items()} for model in layout.PARTS
    }
    return ours | peers.pivot(index="clip", columns="method", values="f")[peers["method"].unique()].to_dict()


def by_parts(clips: dict[str, Clip]) -> Iterable[tuple[str, dict[str, float]]]:
    for what, change in PARTS.items():
        with change:
            yield what, {name: f_measure(clip) for name, clip in clips.items()}


def by_copies(clips: dict[str, Clip]) -> Iterable[tuple[str, dict[str, float]]]:
    for what, altered in COPIES.items():
        yield what, {name: f_measure(altered(clip)) for name, clip in clips.items()}


def print_scores(scores: dict[str, dict[str, float]], groups: dict[str, list[str]]) -> None:
    table, columns = pd.DataFrame(scores).T, {}
    for group, names in groups.items():
        columns |= {name: table[name].map("{:.3f}".format) for name in names}
        columns[f"**{group}**"] = table[names].mean(axis=1).map("**{:.3f}**".format)
    print_table(["", *columns], pd.DataFrame(columns).itertuples())


def plot(long: dict[str, Path], scores: dict[str, dict[str, float]], peers: pd.DataFrame) -> Figure:
    """Each cost is relative to MOG2's on the same machine."""
    ours = pd.DataFrame([models.costs(path, list(layout.PARTS)) for path in long.values()]).mean()
    theirs = peers[peers["clip"].isin(list(long))].groupby("method")["ns_per_pixel"].mean()
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for costs, colour in (ours.drop("MOG2") / ours["MOG2"], "C3"), (theirs / theirs["MOG2"], "C0"):
        for name, cost in costs.sort_values().items():
            found = scores.get(name) or scores[f"`{name}`"]
            point = cost, np.mean([found[clip] for clip in long])
            axes.plot(*point, "o", color=colour)
            shift = {"silk": (-8, -14), "dtm": (0, -14), "KNN+median": (38, -4)}.get(name, (0, 7))
            axes.annotate(name, point, shift, textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", ylim=(0.4, 1), xlabel="time for each pixel, relative to MOG2", ylabel="mean F, long clips")
    axes.margins(x=0.1)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.grid(alpha=0.3)
    return figure


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", choices=(tables := ["peers", "parts", "copies"]), default=tables)
    given = parser.parse_args()
    if not (clips := {path.stem: Clip.read(path) for path in sorted(given.clips.glob("*.mp4"))}):
        parser.error(f"there are no labelled clips in {given.clips}")
    long = {name: given.clips / f"{name}.mp4" for name, clip in clips.items() if len(clip.seconds) >= LEAST_LONG_FRAMES}
    groups = {"long": list(long), "short": [name for name in clips if name not in long]}
    if "peers" in given.only:
        peers = pd.read_json(given.clips / "peers.jsonl", lines=True)
        print_scores(scores := by_peers(clips, peers), groups)
        plot(long, scores, peers).savefig(given.figures / "accuracy-and-cost.png", dpi=100)
    for name, table in ("parts", by_parts), ("copies", by_copies):
        if name in given.only:
            print_scores(dict(table(clips)), groups)


if __name__ == "__main__":
    main()
