"""The first step for a stretch: decides whether to go on from its checkpoint or to redo it, and lists the work."""

import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from dynbg_batch.models.layout import Layout
from dynbg_batch.pipeline import sizing
from dynbg_batch.pipeline.context import VERSION, Context, Pass
from dynbg_batch.pipeline.guard import DecoderFault, Guard
from dynbg_batch.pipeline.plan import Change, cause, source_of
from dynbg_batch.pipeline.recipe import differences
from dynbg_batch.pipeline.scratch import state_folder
from dynbg_batch.store.arrays import Array
from dynbg_batch.store.place import Place
from dynbg_batch.store.records import Edition, Stretch, Video, checkpoint_folder
from dynbg_batch.store.tidy import commit_tidily
from dynbg_batch.video.files import VideoError
from dynbg_batch.video.find import find, fingerprint, has_grown, natural_order
lazy from dynbg_batch.video.decode import ends_mid_frame
lazy from dynbg_batch.video.probe import analysed_shape
lazy from dynbg_batch.video.scan import Scan, Span, scan

RECENT_SECONDS = 15 * 60
"""A file that was written to within this time may not be finished."""

MAX_ATTEMPTS = 3


class Segment(NamedTuple):
    """Some frames of one video."""

    number: int  # in this pass
    video: Video
    position: int  # how many of the video's segments come before it
    last: bool  # of its video
    span: "Span"  # noqa: UP037  NamedTuple would look the name up, and so import PyAV


class Plan(NamedTuple):
    work: Pass
    arrays: dict[str, Array]  # as committed
    segments: list[Segment]
    open_ended: bool  # more footage may follow, so the last checkpoint is kept


def begin(context: Context, change: Change, workers: int, scratch: Place) -> Plan | None:
    """This runs on a worker. It starts from the record, so it may be run again at any time."""
    context.check()
    store = context.store
    stretch = store.read(change.key) or Stretch(change.key, change.camera.name, change.camera.timezone)
    scans = _Scans(context, change, stretch)
    queue = scans.readable(_wanted(change, stretch))

    edition = stretch.latest
    if queue and not (edition and _can_continue(context, change, stretch, edition, queue)):
        redone = [video for video in stretch.videos.values() if video.frames and video.id not in scans.tried]
        queue = scans.readable([*queue, *redone])
        edition = _new_edition(change, stretch, queue[0])
    if edition:
        started = edition.queue[:1] if edition.checkpoint and edition.checkpoint.segments_done else []
        edition.queue = [*started, *queue[len(started) :]] if queue else []
        if started and not queue:
            edition.checkpoint = None
    for video in queue:
        stretch.videos.setdefault(video.id, replace(video, message=""))
    store.make_parents(change.key)
    commit_tidily(store, stretch)
    if not queue:
        return None
    assert edition
    return _plan(context, change, stretch, edition, scans, workers, scratch)


def _wanted(change: Change, stretch: Stretch) -> list[Video]:
    """Note touched and moved files, and return the videos that need modelling."""
    for video_id in change.dropped:
        stretch.videos.pop(video_id, None)
    wanted = {video.id: video for video in stretch.latest.queue} if stretch.latest else {}
    for video in change.videos:
        old = stretch.videos.get(video.id)
        if old and old.content == video.content:
            old.path, old.modified = video.path, video.modified
            outdated = (
                change.redo and old.edition and any(differences(stretch.editions[old.edition].recipe, change.recipe))
            )
            if not (old.status == "pending" or old.retry or outdated or video.id in wanted):
                continue
        wanted[video.id] = video
    return list(wanted.values())


class _Scans:
    """Lists the frames of videos, and records what is wrong with those that cannot be modelled now."""

    def __init__(self, context: Context, change: Change, stretch: Stretch) -> None:
        self._context, self._change, self._stretch = context, change, stretch
        self.tried: dict[str, Scan | None] = {}

    def readable(self, videos: list[Video]) -> list[Video]:
        """In time order, and as they are before any frame has been modelled."""
        for video in videos:
            if video.id not in self.tried:
                self.tried[video.id] = self._scan(video)
        fresh = [_unmodelled(video, scanned) for video in videos if (scanned := self.tried[video.id])]
        return sorted(fresh, key=lambda video: (video.start, natural_order(source_of(video))))

    def _scan(self, video: Video) -> Scan | None:
        guard = Guard(self._context, video)
        may_be_open = video.id == self._change.newest and time.time() - video.modified < RECENT_SECONDS
        try:
            with guard.reading("scan"):
                guard.call(lambda: _check_identity(video))
                scanned = guard.call(lambda: scan(video.path, self._change.camera.frame_rate), whole_file=True)
                if may_be_open and (scanned.problem or guard.call(lambda: ends_mid_frame(scanned))):
                    raise VideoError(scanned.problem or "its last frame is incomplete")
        except (OSError, VideoError, DecoderFault) as error:
            self._set_aside(video, error, may_be_open and isinstance(error, VideoError))
            return None
        return scanned

    def _set_aside(self, video: Video, error: Exception, unfinished: bool) -> None:
        old = self._stretch.videos.get(video.id)
        entry = old if old and old.frames else replace(video, edition=0, first=0, frames=0)
        self._stretch.videos[video.id] = entry
        if unfinished:
            entry.status, entry.message = "pending", f"it seems to be still being written: {cause(error)}"
        elif entry.status == "pending" or not entry.frames:  # finished results outlive their source
            entry.status, entry.message = "damaged" if entry.frames else "failed", cause(error)
            entry.attempts += isinstance(error, DecoderFault)
            entry.retry = not isinstance(error, VideoError) and entry.attempts < MAX_ATTEMPTS


def _check_identity(video: Video) -> None:
    """Days can pass between a listing and its turn, and a day that is redone was listed long ago."""
    now = find([video.path])[0]
    if now.problem:
        raise OSError(now.problem)
    if now == source_of(video) or fingerprint(now).content == video.content or has_grown(now, video.head, video.size):
        return
    raise OSError("the file now holds another recording")


def _unmodelled(video: Video, scanned: Scan) -> Video:
    info, problem = scanned.info, scanned.problem
    measures = replace(video, height=info.shape[0], width=info.shape[1], duration=info.duration)
    timing = replace(measures, rate=info.rate, rate_assumed=info.rate_assumed)
    return replace(timing, status="pending", message=problem, retry=False, edition=0, first=0, frames=0)


def _can_continue(context: Context, change: Change, stretch: Stretch, edition: Edition, queue: list[Video]) -> bool:
    """Whether the queue simply follows what the edition holds."""
    if not edition.checkpoint or (edition.recipe, edition.version) != (change.recipe, VERSION):
        return False
    started = edition.queue[0] if edition.checkpoint.segments_done else None
    if started and (started.id, started.content) != (queue[0].id, queue[0].content):
        return False
    held = [v for v in stretch.videos.values() if v.edition == edition.number and not (started and v.id == started.id)]
    queued, order = {video.id for video in queue}, queue[0].start
    if any(video.id in queued or (video.start and order and video.start > order) for video in held):
        return False
    # A first model that was learned from a few frames would serve the rest of the day badly.
    if (
        not edition.queue
        and edition.rows < Layout(change.camera.settings, edition.shape, edition.source_shape).lookahead
    ):
        return False
    return bool(context.store.place.children(checkpoint_folder(stretch.key, edition.number, edition.rows)))


def _new_edition(change: Change, stretch: Stretch, first: Video) -> Edition:
    source_shape, number = (first.height, first.width), max(stretch.editions, default=0) + 1
    _, shape = analysed_shape(source_shape, change.camera.scale)
    assert first.start
    stretch.editions[number] = Edition(
        number, change.recipe, VERSION, datetime.now(UTC), first.start, shape, source_shape
    )
    return stretch.editions[number]


def _plan(
    context: Context, change: Change, stretch: Stretch, edition: Edition, scans: _Scans, workers: int, scratch: Place
) -> Plan:
    scratch = replace(scratch, location=f"{scratch.location}/{uuid.uuid4().hex}")
    if checkpoint := edition.checkpoint:
        tile_size, length, skipped = checkpoint.tile_size, checkpoint.segment_frames, checkpoint.segments_done
        folder = checkpoint_folder(stretch.key, edition.number, edition.rows)
        for name in context.store.place.children(folder):
            scratch.put(f"{state_folder(edition.rows)}/{name}", context.store.place.view(f"{folder}/{name}"))
    else:
        layout = Layout(change.camera.settings, edition.shape, edition.source_shape)
        tile_size, skipped = sizing.tile_size(layout, context.tile, workers), 0
    if not skipped:
        length = context.segment_frames or sizing.segment_frames(edition.shape, edition.queue[0].rate)

    segments: list[Segment] = []
    for video in edition.queue:
        scanned = scans.tried[video.id]
        assert scanned
        spans = scanned.spans(length)
        for position, span in list(enumerate(spans))[skipped:]:
            segments.append(Segment(len(segments), video, position, position == len(spans) - 1, span))
        skipped = 0
    shapes = edition.shape, edition.source_shape
    work = Pass(context, change.camera, change.key, edition.number, *shapes, tile_size, length, edition.start, scratch)
    return Plan(work, edition.arrays, segments, change.open_ended)
