"""The last step for each segment: writes its rows and, now and then, commits all that has been written."""

from dataclasses import replace
from typing import NamedTuple

from dynbg_batch.pipeline.begin import MAX_ATTEMPTS, Segment
from dynbg_batch.pipeline.context import Pass
from dynbg_batch.pipeline.results import rows_of
from dynbg_batch.pipeline.scratch import SegmentFiles, state_folder
from dynbg_batch.pipeline.steps import Surveyed
from dynbg_batch.store.arrays import Appender, Array
from dynbg_batch.store.groups import describe
from dynbg_batch.store.records import Checkpoint, Video, checkpoint_folder
from dynbg_batch.store.tidy import commit_tidily


class Written(NamedTuple):
    """What the arrays hold, which may be more than has been committed."""

    arrays: dict[str, Array]
    videos: dict[str, Video]  # those that have gained since the last commit. Only the last can be unfinished.


def write(work: Pass, segment: Segment, surveyed: Surveyed, before: Written, commit: bool, keep_state: bool) -> Written:
    store, group = work.context.store, f"{work.key}/{work.edition}"
    work.context.check()
    appenders: dict[str, Appender] = {}
    for name, variable, rows in rows_of(work, segment.video, surveyed) if len(surveyed.conditions) else ():
        if name not in appenders and (len(rows) or name not in before.arrays):
            array = before.arrays.get(name) or variable.layout(rows.shape[1:])
            appenders[name] = Appender(store.place, f"{group}/{name}", array)
        if len(rows):
            appenders[name].append(rows)
            if appenders[name].shards:
                store.publish(appenders[name].shards)
                appenders[name].shards.clear()
    arrays = before.arrays | {name: appender.close() for name, appender in appenders.items()}
    store.publish({key: shard for appender in appenders.values() for key, shard in appender.shards.items()})

    video = _progressed(before.videos.get(segment.video.id, segment.video), work.edition, segment, surveyed)
    written = Written(arrays, before.videos | {video.id: video})
    if commit:
        _commit(work, written, surveyed.stop, 0 if segment.last else segment.position + 1, keep_state)
        written = Written(arrays, {} if segment.last else {video.id: video})

    work.scratch.remove(SegmentFiles(work, segment.number).folder)
    if len(surveyed.conditions):
        work.scratch.remove(state_folder(surveyed.first))
    return written


def _progressed(video: Video, edition: int, segment: Segment, surveyed: Surveyed) -> Video:
    decoded = surveyed.decoded
    video = replace(video, frames=video.frames + len(decoded.seconds), message=video.message or decoded.problem)
    if video.frames and not video.edition:
        video.edition, video.first = edition, surveyed.first
    if decoded.interrupted:
        video.message, video.retry = decoded.problem, True
    if segment.last:
        video.message = video.message or ("" if video.frames else "no frame can be decoded")
        video.status = "failed" if not video.frames else "damaged" if video.message else "done"
        video.attempts = video.attempts + 1 if video.retry else 0
    return video


def _commit(work: Pass, written: Written, rows: int, segments_done: int, keep_state: bool) -> None:
    store = work.context.store
    stretch = store.read(work.key)
    assert stretch
    edition = stretch.editions[work.edition]
    edition.arrays, edition.regions = written.arrays, list(work.layout.regions)

    edition.checkpoint = None
    if keep_state and rows:
        edition.checkpoint = Checkpoint(work.tile_size, work.segment_frames, segments_done)
        source, target = state_folder(rows), checkpoint_folder(work.key, work.edition, rows)
        for name in work.scratch.children(source):
            store.publish({f"{target}/{name}": work.scratch.view(f"{source}/{name}")})

    queue = [written.videos.get(video.id, video) for video in edition.queue]
    edition.queue = [video for video in queue if video.status == "pending"]
    for video in written.videos.values():
        stretch.videos[video.id] = _better(stretch.videos[video.id], video)
    store.publish(describe(stretch, edition))
    commit_tidily(store, stretch)


def _better(old: Video, new: Video) -> Video:
    """Results give way only to finished ones, and not to fewer that were cut off by a passing fault."""
    settled = replace(new, retry=new.retry and new.attempts < MAX_ATTEMPTS)
    if not old.frames or old.edition == new.edition:
        return settled
    if new.status == "pending":
        return old
    if new.retry and new.frames < old.frames:
        status = "damaged" if old.status == "pending" else old.status
        return replace(old, status=status, attempts=new.attempts, retry=old.retry and settled.retry)
    return settled
