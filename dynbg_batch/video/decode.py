"""Decoding part of a recording, with the same result as one pass over the whole of it."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, islice

import av
import numpy as np

from dynbg_batch.models.data import Bytes, Frames
from dynbg_batch.video.container import hearing_of_lost_frames
from dynbg_batch.video.convert import Converter
from dynbg_batch.video.files import VideoError
from dynbg_batch.video.images import read_image
from dynbg_batch.video.scan import FileSpan, ImageSpan, Scan, Span, scan
from dynbg_batch.video.seek import Entry, packets_from


class Decoding:
    """The frames of a span at the analysed size. `seconds`, `damaged` and `problem` are known after the last."""

    def __init__(self, span: Span, shape: tuple[int, int]) -> None:
        self.span, self.shape = span, shape
        self.seconds = np.empty(0)
        self.damaged = np.empty(0, bool)
        self.problem = ""
        Converter.compile()  # now, or a watchdog on the batches would take it for a hang

    def batches(self, count: int) -> Iterator[Frames]:
        """Fresh arrays of `count` frames, and then the rest."""
        spoiled = np.zeros(self.span.frames, bool)
        converter = Converter(self.span.info)
        given: list[int] = []
        decoded = _decode(self.span, spoiled)
        height, width = self.shape
        while room := min(count, self.span.frames - len(given)):
            luma = np.empty((room, height, width), np.uint8)
            chroma = np.empty((room, 2, -(-height // 2), -(-width // 2)), np.uint8)
            filled = 0
            for place, frame in islice(decoded, room):
                converter.fill(frame, luma[filled], chroma[filled])
                given.append(place)
                filled += 1
            if not filled:
                break
            yield Frames(luma[:filled], chroma[:filled])
        next(decoded, None)  # lets it finish marking what is spoiled
        self.seconds, self.damaged = np.sort(self.span.seconds[given]), spoiled[given]
        if spoiled.any():
            self.problem = f"bad data spoils frames, the first at {self.span.seconds[spoiled.argmax()]:.2f} s"


def ends_mid_frame(scanned: Scan) -> bool:
    """Whether the last frame is broken, which is all that shows of a stream that is still being written."""
    span = scanned.span(max(scanned.frames - 16, 0), scanned.frames)  # the last to be stored need not be shown last
    spoiled = np.zeros(span.frames, bool)
    deque(_decode(span, spoiled), maxlen=0)
    return bool(spoiled[span.packets.argmax() if isinstance(span, FileSpan) else -1])


def read_pictures(
    path: str, start_s: float = 0, end_s: float = math.inf, frame_rate: float | None = None
) -> Iterator[tuple[float, Bytes]]:
    """The time and the upright RGB picture, at the source's size, of each frame from `start_s` to `end_s` inclusive."""
    scanned = scan(path, frame_rate)
    start, stop = np.searchsorted(scanned.seconds, [start_s - 1e-5, end_s + 1e-5]).tolist()
    if start >= stop:
        return
    span, converter = scanned.span(start, stop), Converter(scanned.info)
    times, in_turn = span.seconds, isinstance(span, FileSpan) and not span.ordered
    for turn, (place, frame) in enumerate(_decode(span, np.zeros(span.frames, bool))):
        if start <= span.first + (place := turn if in_turn else place) < stop:
            yield float(times[place]), converter.picture(frame)


def _decode(span: Span, spoiled: np.ndarray) -> Iterator[tuple[int, av.VideoFrame]]:
    """Each frame with its place in the span. Places that bad data has reached are marked in `spoiled`."""
    return _decode_images(span, spoiled) if isinstance(span, ImageSpan) else _decode_file(span, spoiled)


def _decode_images(span: ImageSpan, spoiled: np.ndarray) -> Iterator[tuple[int, av.VideoFrame]]:
    for place, path in enumerate(span.images):
        try:
            yield place, read_image(path)
        except VideoError:
            spoiled[place] = True


def _decode_file(span: FileSpan, spoiled: np.ndarray) -> Iterator[tuple[int, av.VideoFrame]]:
    places = {number: place for place, number in enumerate(span.packets.tolist())}
    for entry in (span.entry, span.earlier):
        bad: dict[int, bool] = {}
        frames = _frames_from(span, entry, bad)
        first = next(frames, None)
        # A gradual refresh, or a damaged keyframe, is marked as a keyframe but needs the pictures before it.
        whole = first and first.pts == entry.number and first.pict_type == av.video.frame.PictureType.I
        if entry == span.earlier or (whole and entry.number not in bad):
            break
    for frame in chain([first] if first else [], frames):
        if frame.pts in places:
            yield places.pop(frame.pts), frame

    keys = np.array([span.keys[number] for number in span.packets.tolist()])
    # Damage to a packet's start mostly takes the end of the one before it too, where no decoder notices.
    neighbours = {
        number - 1 for number in bad if bad[number] and span.keys.get(number) == span.keys.get(number - 1, -1)
    }
    for number in (bad.keys() | neighbours | span.bad) & span.keys.keys():
        # A bad packet spoils the rest of its group. A bad keyframe also spoils the frames that lead up to it.
        spoiled |= (keys <= span.keys[number]) & (span.packets >= number)


def _frames_from(span: FileSpan, entry: Entry, bad: dict[int, bool]) -> Iterator[av.VideoFrame]:
    """Decode from a keyframe to the span's end, noting in `bad` each faulty packet and if it was refused."""
    last = int(span.packets.max())
    with packets_from(span.path, entry) as (video, packets):
        for number, packet in chain(islice(packets, last + 1 - entry.number), [(last, None)]):
            suspect = packet and number in span.near_gaps and not packet.is_keyframe
            with hearing_of_lost_frames() if suspect else nullcontext():
                frames, failed = video.decode(packet, number)
            bad.update({frame.pts or 0: False for frame in frames if frame.is_corrupt and frame.pts not in bad})
            if failed:
                bad[number] = True
            yield from frames
