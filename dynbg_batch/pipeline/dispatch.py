"""Shares a job's stretches among the workers, and decides what follows when one of them fails."""

import errno
import heapq
import itertools
import random
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dynbg_batch.pipeline.cluster import Cluster
from dynbg_batch.pipeline.context import Context, JobFailed
from dynbg_batch.pipeline.plan import Backlog, Change, Identity, cause, identify, predecessors
from dynbg_batch.pipeline.progress import Progress
from dynbg_batch.pipeline.schedule import Routine, schedule
from dynbg_batch.pipeline.steps import rehearse
from dynbg_batch.store import index
from dynbg_batch.store.leases import Holder
from dynbg_batch.store.records import Video
from dynbg_batch.store.root import LeaseLost

ATTEMPTS = 4

_IDENTIFIED_AT_ONCE = 64
_BATCH_PIXELS = 2**28  # a few seconds of work
_VIDEO_PIXELS = 2**22  # what a video costs apart from its frames
_INDEX_SECONDS = 30


def identify_all(cluster: Cluster, context: Context, backlogs: list[Backlog]) -> list[list[Identity]]:
    """The identities of each backlog's arrivals, in order."""

    def routine(backlog: Backlog, pairs: list[tuple[Video, Video | None]], found: list[Identity]) -> Routine:
        for attempt in itertools.count(1):
            try:
                yield (step := cluster.submit(identify, context, backlog.camera, pairs))
            except JobFailed, LeaseLost:
                raise
            except Exception as error:
                # Dask gives up on a task after a few dead workers, by when the guard has caught one more bad file.
                if attempt >= ATTEMPTS + len(pairs):
                    raise JobFailed(f"the files from {pairs[0][0].path} on cannot be opened: {cause(error)}") from error
            else:
                found += step.result
                return

    def routines() -> Iterator[Routine]:
        for backlog, batches in zip(backlogs, results, strict=True):
            known = predecessors(backlog)
            pairs = [(video, known.get(video.path)) for video in backlog.arrivals]
            size = min(len(pairs) // cluster.threads + 1, _IDENTIFIED_AT_ONCE) if cluster.threads else 1
            for start in range(0, len(pairs), size):
                batches.append([])
                yield routine(backlog, pairs[start : start + size], batches[-1])

    results: list[list[list[Identity]]] = [[] for _ in backlogs]
    cluster.run(routines(), lambda: None)
    return [list(itertools.chain(*batches)) for batches in results]


def expected_frames(change: Change) -> int:
    return sum(round(video.duration * video.rate) for video in change.videos)


def _pixels(change: Change) -> int:
    return sum(round(v.duration * v.rate * v.width * v.height) + _VIDEO_PIXELS for v in change.videos)


class Dispatcher:
    """Stretches run whole, one on each worker, while there are enough of them. The last are spread over all."""

    def __init__(self, cluster: Cluster, context: Context, holder: Holder, progress: Progress) -> None:
        self._cluster, self._context, self._holder, self._progress = cluster, context, holder, progress
        self._queue: deque[Change] = deque()
        self._later: list[tuple[float, int, Change]] = []  # a heap, by when each is due
        self._unfinished = self._queued_pixels = 0
        self._failures: Counter[tuple[str, int]] = Counter()
        self._next_index = time.monotonic() + _INDEX_SECONDS
        self._told_of_other_job = False
        self.abandoned: list[tuple[str | None, Video]] = []  # with their cameras

    def run(self, changes: list[Change]) -> None:
        self._queue, self._unfinished, self._queued_pixels = deque(changes), len(changes), sum(map(_pixels, changes))
        expected = {change.key: expected_frames(change) for change in changes}
        with self._progress.showing(expected), self._cluster.reporting(self._progress.report):
            if not self._cluster.may_grow and any(not change.camera.settings.paper for change in changes):
                self._cluster.run(iter([self._compiling()]), self._tick)
            self._cluster.run(self._routines(), self._tick)

    def _compiling(self) -> Routine:
        """Local workers share their cache of kernels. Left alone, each would compile all of them at the same time."""
        with suppress(Exception):  # a stretch will meet the same trouble, and knows what to do about it
            yield from [self._cluster.submit(rehearse, part) for part in ("texture", "colour", "whole_frames")]

    def _tick(self) -> None:
        self._context.store.check_lease()
        self._progress.refresh()
        if time.monotonic() > self._next_index:
            index.update(self._holder)
            self._next_index = time.monotonic() + _INDEX_SECONDS

    def _routines(self) -> Iterator[Routine | None]:
        while self._unfinished:
            if self._queue:
                batch = self._next_batch()
            elif self._later and self._later[0][0] < time.monotonic():
                self._holder.take_over()
                batch = [heapq.heappop(self._later)[2]]
            else:
                yield None
                continue
            claimed = self._holder.claim(change.key for change in batch)
            for change in batch:
                if change.key not in claimed:
                    self._wait_for_other_job(change)
            if claimed:
                yield self._work([change for change in batch if change.key in claimed])

    def _next_batch(self) -> list[Change]:
        """Short videos share a task, but less so towards the end, so that the workers finish together."""
        room = min(_BATCH_PIXELS, self._queued_pixels // (2 * self._cluster.threads))
        batch = [self._queue.popleft()]
        pixels = _pixels(batch[0])
        while self._queue and pixels + _pixels(self._queue[0]) <= room:
            batch.append(self._queue.popleft())
            pixels += _pixels(batch[-1])
        self._queued_pixels -= pixels
        return batch

    def _work(self, batch: list[Change]) -> Routine:
        cluster, context, progress = self._cluster, self._context, self._progress
        workers = max(cluster.threads, 2 if cluster.may_grow else 1)
        pixels = _pixels(batch[0])
        spread = len(batch) == 1 and pixels > _BATCH_PIXELS // 4 and self._queued_pixels < pixels * (workers - 1)
        try:
            if spread or (context.tile and len(batch) == 1):
                yield from schedule(
                    cluster.submit, progress.report, context, batch[0], context.scratch, lambda: cluster.threads
                )
            else:
                yield (step := cluster.submit_whole(batch))
                for key, frames in step.result.items():
                    progress.report(key, frames, frames)
        except JobFailed, LeaseLost:
            raise
        except Exception as error:
            for change in batch:
                self._failed(change, error)
        else:
            for change in batch:
                self._finish(change)
        self._holder.release(change.key for change in batch)

    def _failed(self, change: Change, error: Exception) -> None:
        """Trouble with storage would befall every stretch, so it stops the job. Anything else stops one stretch."""
        rows = 0  # failures count only while they keep a stretch from getting further
        with suppress(OSError):
            stretch = self._context.store.read(change.key)
            rows = stretch.latest.rows if stretch and stretch.latest else 0
        self._failures[change.key, rows] += 1
        self._progress.restart(change.key)
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if self._failures[change.key, rows] < ATTEMPTS and not full:
            self._postpone(change, 2 ** self._failures[change.key, rows] / 4)
        elif isinstance(error, OSError):
            places = f"the store {self._context.store.place.location} or the scratch {self._context.scratch.location}"
            raise JobFailed(f"cannot use {error.filename or places}: {cause(error)}") from error
        else:
            message = f"the work on it failed {ATTEMPTS} times: {type(error).__name__}: {cause(error)}"
            self._progress.say(f"Giving up on {change.key}: {message}")
            failed = [replace(video, status="failed", message=message, retry=True) for video in change.videos]
            self.abandoned += [(change.camera.name, video) for video in failed]
            self._finish(change)

    def _finish(self, change: Change) -> None:
        self._unfinished -= 1
        self._progress.finish(change.key)

    def _wait_for_other_job(self, change: Change) -> None:
        if not self._told_of_other_job:
            self._progress.say(f"Another job is working on {change.key}; this one waits for what that one holds.")
            self._told_of_other_job = True
        self._postpone(change, random.uniform(1, 3))

    def _postpone(self, change: Change, seconds: float) -> None:
        heapq.heappush(self._later, (time.monotonic() + seconds, id(change), change))
