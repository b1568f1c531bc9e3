"""Opening a video file with FFmpeg, safely and on one thread, and hearing what FFmpeg has to say about it."""

import logging
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

import av
from av.container import InputContainer
from av.video.reformatter import ColorRange

from dynbg_batch.video.files import VideoError, open_file

MAX_PIXELS = 8192 * 4320

# Only formats that hold their own pictures. Playlists (hls, concat, dash, sdp) and image patterns name other files.
_FORMATS = (
    "asf,av1,avi,dhav,dv,flv,gif,h263,h264,hevc,hxvs,ifv,ivf,jpeg_pipe,live_flv,m4v,matroska,mjpeg,mov,mpeg,mpegts,"
    "mpegvideo,mpjpeg,mxf,mxg,nut,obu,ogg,rm,vc1,vvc,wtv,yuv4mpegpipe"
)
DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS * 21 // 20), "threads": "1"}  # decoders count their padding too
_OPTIONS = {
    "format_whitelist": _FORMATS,
    "protocol_whitelist": "none",
    "use_mfra_for": "pts",  # or opening a fragmented MP4 reads the head of every fragment
    **DECODER_OPTIONS,
}

# Damage of which decoders tell only in the log. Their other complaints, about metadata, harm no picture.
_DAMAGE = re.compile(
    r"Frame num gap|Missing reference picture|reference picture missing|"
    r"Could not find ref|cu_qp_delta|CABAC_MAX_BIN|Error parsing NAL|^overread|error (dc|count|y=)|bad vlc"
)

_LOG_LEVEL_LOCK = threading.Lock()

av.logging.set_level(av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())


class Decoded(NamedTuple):
    frames: list[av.VideoFrame]  # each one's `pts` is the number of the packet that it came from
    failed: bool


class Video(NamedTuple):
    container: InputContainer
    stream: av.VideoStream
    file: BinaryIO
    size: int  # bytes

    @property
    def is_stream(self) -> bool:
        """Whether the format has no header or index for the whole file, so that files can be joined end to end."""
        return bool(self.container.format.flags & (av.format.Flags.ts_discont | av.format.Flags.no_timestamps).value)

    def has_index(self) -> bool:
        """Without one, seeking a time means reading all that comes before it. This moves the position."""
        if self.is_stream or self.container.format.name.startswith("mov"):
            return not self.is_stream
        with suppress(av.FFmpegError):
            self.container.seek(0)  # Matroska reads its index only then
        index = self.stream.index_entries
        return bool(len(index)) and index[len(index) - 1].pos > self.size / 2

    def packets(self) -> Iterator[av.Packet]:
        """The stream's packets from the present position, as far as they can be read."""
        try:
            yield from (packet for packet in self.container.demux(self.stream) if packet.size)
        except av.FFmpegError:
            return

    def decode(self, packet: av.Packet | None, number: int) -> Decoded:
        """Feed the decoder one packet, or None to get the frames that it still holds."""
        if packet is not None:
            packet.pts = number
            if packet.is_keyframe and self.is_stream and self.stream.codec_context.name == "h264":
                self.stream.codec_context.color_range = ColorRange.MPEG  # or a part that names none takes another's
        return decode(self.stream.codec_context, packet)


def decode(decoder: av.VideoCodecContext, packet: av.Packet | None) -> Decoded:
    with av.logging.Capture() as log:
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            return Decoded([], failed=True)
    return Decoded(frames, any(_DAMAGE.search(message) for _, _, message in log))


@contextmanager
def open_video(path: str, skip: range = range(0)) -> Iterator[Video]:
    """FFmpeg gets an open file and no protocol, so neither a name nor the content can lead it anywhere else.

    It sees the file without the bytes in `skip`.
    """
    with open_file(path) as file:
        size = file.seek(0, os.SEEK_END)
        if not size:
            raise VideoError("the file is empty")
        with av.logging.Capture() as log:
            try:
                container = av.open(_Reader(file, path, size, skip), "r", options=_OPTIONS)
            except av.FFmpegError as error:
                raise VideoError(_explain([message for _, _, message in log], error.strerror)) from None
        with container:
            covers = av.stream.Disposition.attached_pic
            streams = [stream for stream in container.streams.video if not stream.disposition & covers]
            if not streams:
                raise VideoError("the file holds no video stream")
            if not (streams := [stream for stream in streams if stream.codec_context]):
                raise VideoError("there is no decoder for the file's video codec")
            stream = max(streams, key=lambda stream: stream.codec_context.width * stream.codec_context.height)
            check_size(stream.codec_context.width, stream.codec_context.height)
            for _, _, message in log:
                if refused := re.match(r"Picture size (\d+)x(\d+) exceeds", message):
                    check_size(*map(int, refused.groups()))
            stream.codec_context.thread_count = 1
            yield Video(container, stream, file, size)


@contextmanager
def hearing_of_lost_frames() -> Iterator[None]:
    """The H.264 decoder covers for a lost frame, and says so only at a log level that is too costly to leave on."""
    with _LOG_LEVEL_LOCK:
        av.logging.set_level(av.logging.DEBUG)
        try:
            yield
        finally:
            av.logging.set_level(av.logging.ERROR)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise VideoError(f"its frames are {width} x {height} pixels, and the limit is 8K (8192 x 4320)")


class _Reader:
    """Shows FFmpeg a file's suffix, which tells it of formats without a header, but not the name."""

    def __init__(self, file: BinaryIO, path: str, size: int, skip: range) -> None:
        self._file, self._size, self._skip, self._position = file, size - len(skip), skip, 0
        self.name = "video" + re.sub(r"^.*?(\.[A-Za-z0-9]+)?$", r"\1", path, flags=re.DOTALL)

    def read(self, count: int) -> bytes:
        if not 0 <= self._position < self._size:  # a damaged index can point anywhere
            return b""
        before_skip = self._skip.start - self._position
        self._file.seek(self._position + (0 if before_skip > 0 else len(self._skip)))
        data = self._file.read(min(count, before_skip) if before_skip > 0 else count)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def tell(self) -> int:
        return self._position


def _explain(log: list[str], error: str | None) -> str:
    said = " ".join(log)
    if "moov atom not found" in said:
        return "the file has no index (moov atom not found): it is cut short, unfinished or not a video"
    if "not on whitelist" in said:
        return "the file is not a video: playlists, single pictures, sound and text are not read"
    return f"the file is not a readable video ({log[-1].strip() if log else error})"
