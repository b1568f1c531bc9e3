"""A store's masks against labels on disk."""

import os
from collections.abc import Iterator
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd

from dynbg_batch.analysis.catalog import Catalog, clip_name
from dynbg_batch.analysis.evaluation import Evaluation, compare
from dynbg_batch.analysis.labels import holds_labels, labels_within, open_labels, size_of

_PIXELS_AT_ONCE = 2**24


def evaluate(
    archive: Catalog, labels: str | os.PathLike[str], video: str | None = None, numbered_from: int | None = None
) -> dict[str, Evaluation]:
    """Score each video that has labels, by id.

    `labels` is one video's labels, or a folder that holds several sets, each named like its video. `video` is an id,
    a file's name or its path. `numbered_from` makes the numbers in mask images' names frames, counted from it.
    """
    place = Path(labels).expanduser()
    if not place.exists():
        raise ValueError(f"there are no labels at {place}")
    videos = archive.videos if video is None else archive.find(video)
    pairs = dict(_paired(videos, place))
    return {key: _evaluate_video(archive, key, its_labels, numbered_from) for key, its_labels in pairs.items()}


def _paired(videos: pd.DataFrame, place: Path) -> Iterator[tuple[str, Path]]:
    sets = labels_within(place) if place.is_dir() and not (place / "groundtruth").is_dir() else {}
    names = videos["path"].map(clip_name)
    if not names.isin(sets.keys()).any():
        if not holds_labels(place):
            found = f"its labels are for {', '.join(list(sets)[:5])}" if sets else "it holds no images"
            raise ValueError(f"{place} has no labels for the store's videos: {found}")
        if videos["path"].nunique() == 1:
            yield from dict.fromkeys(videos.index, place).items()
            return
        sets = {place.resolve().name.removesuffix(".labels.npz"): [place]}
        if not names.isin(sets.keys()).any():
            some = ", ".join(Path(path).name for path in videos["path"][:5])
            raise ValueError(f"say with --video which of {len(videos)} videos the labels are for, such as {some}")
    labelled = names[names.isin(sets.keys())]
    for key, name in labelled.items():
        if len(sets[name]) > 1:
            raise ValueError(f"both {sets[name][0]} and {sets[name][1]} are labels for {name!r}: give one of them")
        if videos["path"][names == name].nunique() > 1:  # one recording under several cameras compares their settings
            ids = ", ".join(labelled.index[labelled == name][:5])
            raise ValueError(f"several videos are called {name!r}: say with --video which is meant, by its id ({ids})")
        yield key, sets[name][0]


def _evaluate_video(archive: Catalog, key: str, place: Path, numbered_from: int | None) -> Evaluation:
    video = archive.videos.loc[key]
    if video["status"] not in ("done", "damaged"):
        raise ValueError(f"{video['path']} has no masks: it is {video['status']}. {video['message']}".strip())
    (part,) = archive.parts(video=key)
    labels = open_labels(place, part.videos[0].frames, numbered_from)
    source, analysed = tuple(part.edition.source_shape), tuple(part.edition.shape)
    if labels.shape not in (source, analysed):
        sizes = size_of(source) + ("" if source == analysed else f", analysed at {size_of(analysed)}")
        raise ValueError(f"the labels in {place} are {size_of(labels.shape)}, but {video['path']} is {sizes}")

    block = labels.frames // max(_PIXELS_AT_ONCE // (source[0] * source[1]), 1)

    def score(entries: np.ndarray) -> Evaluation:
        rows = part.videos[0].first + labels.frames[entries]
        masks, *scores = (
            part.read(name, slice(int(rows[0]), int(rows[-1]) + 1))[rows - rows[0]]
            for name in ("mask", "score")
            if name in part.edition.arrays
        )
        return compare(masks, np.stack([labels.picture(i) for i in entries]), *scores)

    return reduce(add, map(score, np.split(np.arange(len(block)), np.flatnonzero(np.diff(block)) + 1)))
