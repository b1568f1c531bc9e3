"""The steps from a segment's packets to its scores. Each leaves its bulk in scratch, and can be run again."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dynbg_batch.models.data import CONDITIONS, Bytes, Frames, Tile
from dynbg_batch.pipeline.begin import Segment
from dynbg_batch.pipeline.context import Pass
from dynbg_batch.pipeline.guard import DecoderFault, Guard
from dynbg_batch.pipeline.plan import cause
from dynbg_batch.pipeline.presets import training_frames
from dynbg_batch.pipeline.scratch import SegmentFiles, pack, state_folder, tile_name, unpack
from dynbg_batch.store.records import Video
from dynbg_batch.video.files import VideoError
lazy from dynbg_batch.models.adaptive import rehearsal
lazy from dynbg_batch.video.decode import Decoding


class Decoded(NamedTuple):
    seconds: np.ndarray  # in the file, for each frame that there proved to be
    damaged: np.ndarray
    problem: str = ""
    interrupted: bool = False  # by something other than the file's content


class Surveyed(NamedTuple):
    """A segment with its place in the edition, which is known only once all before it have been decoded."""

    number: int
    first: int
    conditions: np.ndarray
    decoded: Decoded
    snapshots: list[int]  # the rows after which one is due
    previous_clock: float  # the footage clock at the frame before it, or -1

    @property
    def stop(self) -> int:
        return self.first + len(self.conditions)


def rehearse(part: str) -> None:
    getattr(rehearsal, part)()


def decode(work: Pass, segment: Segment) -> Decoded:
    work.context.check()
    files, detector, guard = SegmentFiles(work, segment.number), work.detector, Guard(work.context, segment.video)
    decoding = Decoding(segment.span, work.shape)
    failure: list[Exception] = []

    def batches() -> Iterator[Frames]:
        """Apart from the loop below, so that trouble with scratch is not blamed on the file."""
        source = decoding.batches(work.batch)
        try:
            while frames := guard.call(lambda: next(source, None)):
                yield frames
        except (OSError, VideoError) as error:
            failure.append(error)

    try:
        with guard.reading(segment.position):
            thumbnails = []
            for batch, frames in enumerate(batches()):
                files.put_frames(batch, frames)
                thumbnails.append(detector.thumbnails(frames))
    except DecoderFault as error:
        failure.append(error)
    if failure:
        return Decoded(np.empty(0), np.empty(0, bool), cause(failure[0]), interrupted=True)
    if thumbnails:
        files.put_arrays("thumbnails", {"thumbnails": np.concatenate(thumbnails)})
        files.describe_frames(len(decoding.seconds))
    return Decoded(decoding.seconds, decoding.damaged, decoding.problem)


def survey(work: Pass, number: int, video: Video, decoded: Decoded, previous: Surveyed | int) -> Surveyed:
    """Look at whole frames, in time order. `previous` is the number of committed rows for a pass's first segment."""
    first = previous if isinstance(previous, int) else previous.stop
    if not len(decoded.seconds):
        return Surveyed(number, first, np.empty(0, CONDITIONS), decoded, [], -1)
    state = unpack(work.scratch.view(f"{state_folder(first)}/survey")) if first else {}
    previous_clock, offset = state.pop("footage clock", (-1.0, 0.0))

    # A file that overlaps the one before it is played after that one, since the model's time cannot go back.
    assert video.start
    offset = max((video.start - work.origin).total_seconds(), offset)
    if first and offset + decoded.seconds[0] <= previous_clock:
        offset = previous_clock + 1 / video.rate - decoded.seconds[0]
    clock = offset + decoded.seconds

    thumbnails = SegmentFiles(work, number).arrays("thumbnails")["thumbnails"]
    state, conditions = work.detector.survey(state or None, thumbnails, clock, decoded.damaged)
    state = state | {"footage clock": np.array([clock[-1], offset])}
    work.scratch.put(f"{state_folder(first + len(clock))}/survey", *pack(state))

    intervals = np.append(max(previous_clock, 0), clock) // work.camera.snapshot_seconds
    snapshots = (first + np.flatnonzero(np.diff(intervals))).tolist()
    return Surveyed(number, first, conditions, decoded, snapshots, float(previous_clock))


def advance(work: Pass, tile: Tile, segment: Surveyed, following: list[Surveyed], keep_state: bool) -> None:
    """Take one tile's model through a segment. `following` holds at least the frames that it may look ahead to."""
    work.context.check()
    name, files, segments = tile_name(tile), SegmentFiles(work, segment.number), [segment, *following]
    conditions = np.concatenate([each.conditions for each in segments])

    @lru_cache(maxsize=2)
    def batch_of(number: int, batch: int) -> Frames:
        return SegmentFiles(work, number).frames(tile, batch)

    def read(row: int) -> Frames:
        holder = next(each for each in segments if row < each.stop)
        batch, start = divmod(row - holder.first, work.batch)
        return batch_of(holder.number, batch).between(start, start + holder.stop - row)

    state = unpack(work.scratch.view(f"{state_folder(segment.first)}/{name}")) if segment.first else None
    model = work.detector.tile_model(tile, state, None if state else training_frames(work, tile))
    del state

    def scores(start: int, stop: int) -> Iterator[Bytes]:
        for end in sorted({stop, *(row + 1 for row in segment.snapshots if start <= row < stop)}):
            ahead = conditions[start - segment.first : end - segment.first + work.layout.lookahead]
            yield model.advance(ahead, read, end - start)
            if end - 1 in segment.snapshots:
                snapshot = {" ".join((key, *dims)): values for key, (dims, values) in model.snapshot().items()}
                files.put_arrays(f"snapshot-{name}-{end - 1}", snapshot)
            start = end

    for batch, start in enumerate(range(segment.first, segment.stop, work.batch)):
        files.put_scores(tile, batch, list(scores(start, min(start + work.batch, segment.stop))))
    if keep_state:
        work.scratch.put(f"{state_folder(segment.stop)}/{name}", *pack(model.state()))
