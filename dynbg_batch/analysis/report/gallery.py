"""Chooses the events that get a picture, and finds it among those that the store keeps."""

import base64
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from dynbg_batch.analysis.catalog import stored_times
from dynbg_batch.analysis.events import map_parts
from dynbg_batch.store.parts import Part

_DAY_RANK = 6  # a day's second largest event ranks with the view's twelfth newest, largest or longest
_MOST_BOXES = 8


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def choose(events: pd.DataFrame, count: int) -> pd.DataFrame:
    """Those that a reader meets first: each view's newest, largest and longest, and the largest of each day."""
    by_view = events.groupby("view")
    ranks = [by_view[name].rank(method="first", ascending=False) for name in ("start", "area", "duration")]
    by_day = events.groupby(["view", events["start"].dt.floor("D")])["area"].rank(method="first", ascending=False)
    rank = np.min([*ranks, by_day * _DAY_RANK], axis=0)
    return events.iloc[np.lexsort([-stored_times(events["start"]), rank])[:count]]


def pictures_of(events: pd.DataFrame, parts: list[Part]) -> dict[int, dict[str, Any]]:
    """By the events' index: a picture, and the boxes of the event's objects on it as shares of its size."""
    holders = {video.id: part for part in parts for video in part.videos}
    wanted = defaultdict(list)
    for place, video in enumerate(events["peak_video"]):
        if video in holders:  # the peak may lie outside the report's days
            wanted[holders[video].group].append(place)
    needed = [part for part in parts if part.group in wanted]
    found = map_parts(lambda part: _part_pictures(part, events.iloc[wanted[part.group]]), needed)
    return {key: picture for some in found for key, picture in some.items()}


def _part_pictures(part: Part, events: pd.DataFrame) -> dict[int, dict[str, Any]]:
    sizes, shown = part.read("picture_size"), np.flatnonzero(~part.read("picture_scene"))
    if not len(shown):
        return {}
    rows, offsets = part.read("picture_frame")[shown], sizes.cumsum() - sizes
    videos = {video.id: video for video in part.videos}
    peaks = np.array([videos[video].first for video in events["peak_video"]]) + events["peak_frame"].to_numpy()

    # Of the stored pictures on either side of the peak, the nearer one that lies within the event.
    nearby = (np.searchsorted(rows, peaks)[:, None] + [-1, 0]).clip(0, len(rows) - 1)
    times = part.read("time", rows[nearby].ravel()).reshape(-1, 2)
    within = (times >= stored_times(events["start"])[:, None]) & (times <= stored_times(events["end"])[:, None])
    side = np.where(within, abs(rows[nearby] - peaks[:, None]), np.inf).argmin(axis=1)
    events, chosen = events[within.any(axis=1)], nearby[np.arange(len(side)), side][within.any(axis=1)]
    if events.empty:
        return {}

    stops = np.append(0, part.read("objects").cumsum())
    entries = [np.arange(stops[row], stops[row + 1]) for row in rows[chosen]]
    boxes = part.read("object_box", np.concatenate(entries)) / np.tile(part.edition.shape, 2)
    found = {}
    for (key, event), place, own in zip(
        events.iterrows(), shown[chosen], np.split(boxes, np.cumsum([len(each) for each in entries])[:-1]), strict=True
    ):
        video = videos[event["peak_video"]]
        whole = event[["top", "left", "bottom", "right"]].to_numpy(float) / np.tile([video.height, video.width], 2)
        found[key] = {"image": data_url(part.picture(offsets[place], sizes[place]), "jpeg"), "boxes": _main(own, whole)}
    return found


def _main(boxes: np.ndarray, whole: np.ndarray) -> list[list[float]]:
    """The frame's objects that lie on the event's path, without the specks beside them."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    boxes = boxes[((centres >= whole[:2]) & (centres <= whole[2:])).all(axis=1)]
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    largest = np.argsort(-areas)[:_MOST_BOXES]
    return boxes[largest[areas[largest] >= areas.max(initial=0) / 10]].round(3).tolist()
