"""What a recording's header and first frame tell."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain, dropwhile
from typing import NamedTuple

import av
import numpy as np

from dynbg_batch.video.container import Video, check_size, open_video
from dynbg_batch.video.files import VideoError
from dynbg_batch.video.find import Source, images_in
from dynbg_batch.video.images import read_image
from dynbg_batch.video.timeline import LONGEST_SECONDS
lazy from dynbg_batch.video.scan import scan

DEFAULT_RATE = 25.0
ANALYSED_PIXELS = 960 * 540


class Info(NamedTuple):
    shape: tuple[int, int]  # height and width, upright
    rate: float  # frames a second
    duration: float  # seconds
    created: datetime | None
    rate_assumed: bool  # there are no timestamps, so times follow from `rate`
    codec: str
    turns: int = 0  # anticlockwise quarter turns that set the stored picture upright
    levels: tuple[int, int] | None = None  # the 16-bit grey values that become black and white


def probe(path: str, frame_rate: float | None = None) -> Info:
    """`frame_rate` serves a recording without timestamps. Rate and duration are the header's, unless it has none."""
    if images := images_in(path):
        return probe_images(images, frame_rate)
    with open_video(path) as video:
        info, _ = probe_video(video, frame_rate)
    if not info.duration:
        return scan(path, frame_rate).info
    return info


def analysed_shape(source_shape: tuple[int, int], scale: int | None) -> tuple[int, tuple[int, int]]:
    """The scale, by default the least that leaves at most 960 x 540 pixels' worth, and the size that it gives."""
    height, width = source_shape
    scale = scale or math.ceil(math.sqrt(height * width / ANALYSED_PIXELS))
    return scale, (max(height // scale, 1), max(width // scale, 1))


def probe_video(video: Video, frame_rate: float | None) -> tuple[Info, int]:
    """Also gives the number of the first frame's packet."""
    frame = _first_frame(video)
    check_size(frame.width, frame.height)
    container, stream = video.container, video.stream
    assumed = bool(container.format.flags & av.format.Flags.no_timestamps.value) or "jpeg" in container.format.name
    stated = (frame_rate or stream.codec_context.framerate) if assumed else (stream.average_rate or stream.guessed_rate)
    measured = not assumed and container.duration_estimation_method != "bitrate"
    length = stream.duration * stream.time_base if stream.duration else (container.duration or 0) / av.time_base
    duration = float(length) if measured and 0 < length < LONGEST_SECONDS else 0.0
    turns = round(frame.rotation / 90) % 4
    shape = (frame.width, frame.height) if turns % 2 else (frame.height, frame.width)
    rate, codec = float(stated or DEFAULT_RATE), stream.codec_context.codec.canonical_name
    return Info(shape, rate, duration, _created(video), assumed, codec, turns, _levels(frame)), frame.pts or 0


def probe_images(images: list[Source], frame_rate: float | None) -> Info:
    rate = frame_rate or DEFAULT_RATE
    for image in images:
        try:
            frame = read_image(image.path)
        except VideoError:
            if image is images[-1]:
                raise
        else:
            break
    return Info((frame.height, frame.width), rate, len(images) / rate, None, True, "images", 0, _levels(frame))


def is_deep_grey(frame: av.VideoFrame) -> bool:
    return frame.format.name.startswith("gray") and frame.format.components[0].bits > 8


def _first_frame(video: Video) -> av.VideoFrame:
    """What comes before the first keyframe refers to pictures that the file does not hold."""
    packets = dropwhile(lambda numbered: not numbered[1].is_keyframe, enumerate(video.packets()))
    for number, packet in chain(packets, [(0, None)]):
        if frames := video.decode(packet, number).frames:
            return frames[0]
    raise VideoError("no frame of the video can be decoded")


def _created(video: Video) -> datetime | None:
    for metadata in (video.container.metadata, video.stream.metadata):
        with suppress(KeyError, ValueError):
            stamp = datetime.fromisoformat(metadata["creation_time"])
            if 1990 <= stamp.year < 2200:  # a clock that was never set says 1904 or 1970
                return stamp.astimezone(UTC) if stamp.tzinfo else stamp.replace(tzinfo=UTC)
    return None


def _levels(frame: av.VideoFrame) -> tuple[int, int] | None:
    """Thermal cameras use a sliver of their 16 bits, of which the top 8 would show nothing.

    The window is several times the first frame's spread, and rounded so that a camera's files mostly share it.
    """
    if not is_deep_grey(frame):
        return None
    low, high = np.percentile(np.asarray(frame.to_ndarray(format="gray16le")), [1, 99])
    width = 2 ** math.ceil(math.log2(np.clip(4 * (high - low), 2**10, 2**16)))
    black = round((low + high - width) / 2 / (width // 8)) * (width // 8)
    black = min(max(black, 0), 2**16 - width)
    return black, black + width - 1
