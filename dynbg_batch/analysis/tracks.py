"""Follows objects from frame to frame.

An object is a track of one frame, and two tracks that are linked make a track. So the one step, `follow`, serves within
a day's objects and again across midnight.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from dynbg_batch.analysis.cache import Arrays, cached
from dynbg_batch.analysis.status import SHORTEST_BREAK
from dynbg_batch.store.parts import Part
from dynbg_batch.store.records import Video

BRIDGE_SECONDS = 1.0
"""How long an object may be lost and still be taken up again."""

PERSIST_SECONDS = 0.4
"""An object that is seen for less than this is a flicker."""

_SAME_PLACE = 0.5  # of an object's longer side: how far an edge of its box may move in one link
_LONGEST_LEAP = 8  # of that side
_STEADY = 0.3  # of a leap: how much the next may differ from it
_TURNED_BACK = 1 / 3
_SIGHTINGS_OF_A_COURSE = 4
_FRAME_APART = 2**16  # further than any two boxes, so that a search stays within one frame
_OBJECTS_AT_ONCE = 2**18

SIGHTING = np.dtype(
    [
        ("time", "i8"),  # microseconds since 1970
        ("seconds", "f8"),  # in its file
        ("video", "i4"),  # an index into the list of videos that goes with the tracks
        ("frame", "i4"),  # in its file
        ("area", "i4"),
        ("box", "i2", 4),  # top, left, bottom, right, in analysed pixels
    ]
)


class Tracks(NamedTuple):
    """One entry of each array for each track."""

    first: np.ndarray  # three SIGHTINGs
    last: np.ndarray
    peak: np.ndarray  # where it was largest
    low: np.ndarray  # the least and the greatest value that each edge of its box took
    high: np.ndarray
    sightings: np.ndarray  # how many
    total_area: np.ndarray  # of all those
    regions: np.ndarray  # bool (track, region): its box overlapped that region
    loose: np.ndarray  # it may go on in footage that was followed separately

    def take(self, which: np.ndarray) -> Tracks:
        return Tracks(*(column[which] for column in self))

    def merge(self, labels: np.ndarray) -> Tracks:
        """One track for each label, in the labels' order."""
        if not len(labels):
            return self
        order = np.argsort(labels, kind="stable")
        starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
        sizes = np.diff(starts, append=len(labels))

        def reduced(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
            return operation.reduceat(values[order], starts)

        def best(sightings: np.ndarray, field: str, operation: np.ufunc) -> np.ndarray:
            winners = np.flatnonzero(sightings[field][order] == reduced(operation, sightings[field]).repeat(sizes))
            return sightings[order[winners[np.searchsorted(winners, starts)]]]

        return Tracks(
            first=best(self.first, "time", np.minimum),
            last=best(self.last, "time", np.maximum),
            peak=best(self.peak, "area", np.maximum),
            low=reduced(np.minimum, self.low),
            high=reduced(np.maximum, self.high),
            sightings=reduced(np.add, self.sightings),
            total_area=reduced(np.add, self.total_area),
            regions=reduced(np.logical_or, self.regions),
            loose=reduced(np.logical_or, self.loose),
        )

    @property
    def travel(self) -> np.ndarray:
        """Pixels from where it began to where it ended, or a part of its sweep if it turned back as a branch does."""
        # Both of two opposite edges must have moved, so growing and shrinking in place is no travel.
        ranges, shifts = self.high - self.low, self.last["box"] - self.first["box"]
        sweep = np.hypot(*np.minimum(ranges[:, :2], ranges[:, 2:]).T)
        net = np.hypot(*(shifts[:, :2] + shifts[:, 2:]).T) / 2
        return np.clip(net, _TURNED_BACK * sweep, sweep)


class Clock(NamedTuple):
    """Numbers the frames of some videos in turn. One entry for each video."""

    first_tick: np.ndarray
    rate: np.ndarray

    @classmethod
    def of(cls, videos: Sequence[Video], series: np.ndarray | int = 0) -> Clock:
        """No object passes between videos of different `series`, which are cameras and stand-alone videos."""
        frames, rate = np.array([(video.frames, video.rate) for video in videos]).reshape(-1, 2).T
        apart = np.ceil(rate.max(initial=0) * BRIDGE_SECONDS) + 1
        return cls(frames.cumsum() - frames + series * apart, rate)

    def ticks(self, sightings: np.ndarray) -> np.ndarray:
        return self.first_tick[sightings["video"]] + sightings["frame"]

    def seen(self, tracks: Tracks) -> np.ndarray:
        """For how many seconds."""
        return tracks.sightings / self.rate[tracks.first["video"]]

    def persists(self, tracks: Tracks) -> np.ndarray:
        return self.seen(tracks) >= PERSIST_SECONDS


def concatenate(pieces: Sequence[Tracks]) -> Tracks:
    return Tracks(*map(np.concatenate, zip(*pieces, strict=True)))


def of_objects(objects: np.ndarray, regions: np.ndarray, loose: np.ndarray) -> Tracks:
    box, ones = objects["box"], np.ones(len(objects), np.int64)
    return Tracks(objects, objects, objects, box, box, ones, ones * objects["area"], regions, loose)


def follow(tracks: Tracks, clock: Clock) -> Tracks:
    """Join each track to one that begins soon after its end: where it was last seen, or where its course leads."""
    tracks = _joined(tracks, clock, coasting=False)
    has_course = tracks.sightings >= _SIGHTINGS_OF_A_COURSE
    return concatenate([tracks.take(~has_course), _joined(tracks.take(has_course), clock, coasting=True)])


def _joined(tracks: Tracks, clock: Clock, coasting: bool) -> Tracks:
    count = len(tracks.first)
    if count < 2:
        return tracks
    ends, starts = tracks.last["box"].astype(float), tracks.first["box"].astype(float)
    end_ticks, start_ticks = clock.ticks(tracks.last), clock.ticks(tracks.first)
    rate, occupied = clock.rate[tracks.last["video"]], np.unique(start_ticks)
    tree = KDTree(np.column_stack([start_ticks * _FRAME_APART, starts]), balanced_tree=False, compact_nodes=False)

    velocity = coasting * (ends - starts) / np.maximum(end_ticks - start_ticks, 1)[:, None]
    reach = max(rate.max() * BRIDGE_SECONDS, 1)
    # An object is met again in any later frame, so a few will do. A track begins in just one.
    lags = range(1, round(reach) + 1) if coasting else np.unique(np.geomspace(1, reach, 10).round())

    links, unlinked = [], np.arange(count)
    for lag in lags:
        within_reach = lag <= np.maximum(rate[unlinked] * BRIDGE_SECONDS, 1)
        earlier = unlinked[within_reach & np.isin(end_ticks[unlinked] + lag, occupied)]
        wanted = np.column_stack([(end_ticks[earlier] + lag) * _FRAME_APART, ends[earlier] + lag * velocity[earlier]])
        distance, later = tree.query(wanted, p=np.inf, distance_upper_bound=_FRAME_APART / 2)
        # Consecutive frames can lie far apart in time, where a recorder paused.
        pause = abs(tracks.first["time"][later] - tracks.last["time"][earlier]) / 1e6 - lag / rate[earlier]
        side = np.minimum(_longer_side(ends[earlier]), _longer_side(starts[later]))
        moved = np.where(pause <= SHORTEST_BREAK, distance / np.maximum(side, 4), np.inf)
        near = moved <= _SAME_PLACE
        links.append((earlier[near], later[near]))
        if lag == 1 and not coasting:
            growth = tracks.first["area"][later] / tracks.last["area"][earlier]
            alike = (moved <= _LONGEST_LEAP) & (growth <= 2) & (growth >= 1 / 2)
            links += _steady_leaps(earlier[alike], later[alike], ends, starts)
        unlinked = np.setdiff1d(unlinked, earlier[near], assume_unique=True)

    earlier, later = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(earlier), bool), (earlier, later)), shape=(count, count))
    return tracks.merge(connected_components(graph, directed=False)[1])


def _longer_side(boxes: np.ndarray) -> np.ndarray:
    return np.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])


def _steady_leaps(
    earlier: np.ndarray, later: np.ndarray, ends: np.ndarray, starts: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """What leaves its place between two frames is the same object only if it then goes on in the same way.

    That follows a car at one frame a second, but not one digit of a clock to the next, or one glint to another.
    """
    leap, successor = np.full(ends.shape, np.nan), np.zeros(len(ends), int)
    leap[earlier], successor[earlier] = starts[later] - ends[earlier], later
    steady = abs(leap[later] - leap[earlier]).max(axis=1) <= _STEADY * abs(leap[earlier]).max(axis=1)
    return [(earlier[steady], later[steady]), (later[steady], successor[later[steady]])]


def watched_regions(part: Part) -> dict[str, int]:
    """The names of the regions that an event can touch, with their places in the stored array."""
    kinds = [region["kind"] for region in part.edition.recipe["regions"]]
    return {name: place for place, name in enumerate(part.edition.regions) if kinds[place] == "watch"}


@cached
def part_tracks(part: Part) -> Arrays:
    """The columns of those of a part's tracks that persist, or that may yet."""
    clock, places = Clock.of(part.videos), list(watched_regions(part).values())
    regions = part.read("regions")[places] if places else np.empty((0, *part.edition.shape), bool)
    sums = np.pad(regions.cumsum(1, np.int32).cumsum(2, np.int32), [(0, 0), (1, 0), (1, 0)])
    reach, pieces = np.ceil(clock.rate.max() * BRIDGE_SECONDS), []
    for objects, first_tick, last_tick in _batches(part, clock):
        top, left, bottom, right = objects["box"].T
        overlaps = sums[:, bottom, right] - sums[:, top, right] - sums[:, bottom, left] + sums[:, top, left] > 0
        ticks = clock.ticks(objects)
        loose = (ticks < first_tick + reach) | (ticks > last_tick - reach)
        tracks = follow(of_objects(objects, overlaps.T, loose), clock)
        pieces.append(tracks.take(tracks.loose | clock.persists(tracks)))
    return concatenate(pieces)._asdict()


def _batches(part: Part, clock: Clock) -> Iterator[tuple[np.ndarray, float, float]]:
    """The objects of a part, a bounded number at a time, with the first and last tick of their footage."""
    first, frames = np.array([(video.first, video.frames) for video in part.videos]).T
    time, seconds, total = part.read("time"), part.read("seconds"), part.edition.arrays["object_frame"].rows
    for start in range(0, max(total, 1), _OBJECTS_AT_ONCE):
        entries = slice(start, min(start + _OBJECTS_AT_ONCE, total))
        rows = part.read("object_frame", entries)
        video = np.searchsorted(first, rows, "right") - 1
        objects = np.empty(len(rows), SIGHTING)
        objects["time"], objects["seconds"] = time[rows], seconds[rows]
        objects["video"], objects["frame"] = video, rows - first[video]
        objects["area"], objects["box"] = part.read("object_area", entries), part.read("object_box", entries)
        objects = objects[(video >= 0) & (objects["frame"] < frames[video])]
        ticks = clock.ticks(objects)
        yield (
            objects,
            ticks.min(initial=frames.sum()) if start else 0,
            ticks.max(initial=0) if entries.stop < total else frames.sum() - 1,
        )
