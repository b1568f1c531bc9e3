"""Ordinary and awkward recordings, made on demand, and ways to read them whole."""

from functools import cache
from typing import NamedTuple

import av
import numpy as np

from dynbg_batch.video.decode import Decoding
from dynbg_batch.video.probe import analysed_shape
from dynbg_batch.video.scan import scan
from dynbg_batch.video.scenes import Boat, Scene
from dynbg_batch.video.write import write_video

COUNT = 48
KEYFRAMES = {"g": "12"}
OPEN_GROUPS = "open-gop=1:keyint=12:min-keyint=12:scenecut=0:b-adapt=0:bframes=3"

# The suffix names the container.
ENCODINGS = {
    "h264.mp4": {},
    "h264.mkv": {},
    "no-index.mkv": {"options": {"live": "1"}},
    "h264.ts": {},
    "h264.m2ts": {"format": "mpegts", "options": {"mpegts_m2ts_mode": "1"}},
    "h264.flv": {},
    "h264.3gp": {},
    "b-frames.avi": {},
    "raw.h264": {},
    "fragments.mp4": {"options": {"movflags": "frag_keyframe+empty_moov"}},
    "index-first.mp4": {"options": {"movflags": "faststart"}},
    "open-groups.mp4": {"options": {"x264-params": OPEN_GROUPS}},
    "open-groups.ts": {"options": {"x264-params": OPEN_GROUPS}},
    "open-groups.h264": {"options": {"x264-params": OPEN_GROUPS}},
    "gradual-refresh.mkv": {"options": {"x264-params": "intra-refresh=1:keyint=12"}},
    "hevc.mp4": {"codec": "libx265", "options": {"preset": "ultrafast", "crf": "16"}},
    "hevc.ts": {"codec": "libx265", "options": {"preset": "ultrafast", "crf": "16"}},
    "ten-bit.mkv": {"pix_fmt": "yuv422p10le"},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime", "b": "2M"}},
    "interlaced.mpg": {"codec": "mpeg2video", "options": {"flags": "+ildct+ilme", "bf": "2", "sc_threshold": "1e9"}},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2", "sc_threshold": "1e9"}},
    "windows.wmv": {"codec": "wmv2", "options": {"sc_threshold": "1e9"}},
    "full-range.avi": {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
    "raw.mjpeg": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "rgb.mkv": {"codec": "ffv1", "pix_fmt": "bgr0"},
}


class Whole(NamedTuple):
    luma: np.ndarray
    chroma: np.ndarray
    seconds: np.ndarray
    damaged: np.ndarray
    problem: str


@cache
def pictures(shape=(96, 128)):
    return list(Scene(COUNT, shape, boats=(Boat(-20, COUNT + 20, length=0.4),)).pictures())


def encode(folder, name):
    given = ENCODINGS[name]
    codec = given.get("codec", "libx264")
    quality = {"sc_threshold": "0"} if codec == "libx264" else {} if codec.startswith("lib") else {"qmax": "3"}
    return write_video(folder / name, pictures(), **given | {"options": KEYFRAMES | quality | given.get("options", {})})


def read(path, frames=10**6, scale=1, **options):
    scanned = scan(str(path), **options)
    decodings = [Decoding(span, analysed_shape(scanned.info.shape, scale)[1]) for span in scanned.spans(frames)]
    batches = [batch for decoding in decodings for batch in decoding.batches(7)]
    return Whole(
        *map(np.concatenate, zip(*batches, strict=True)),
        np.concatenate([decoding.seconds for decoding in decodings]),
        np.concatenate([decoding.damaged for decoding in decodings]),
        scanned.problem or max(decoding.problem for decoding in decodings),
    )


def luma_of(rgb):
    """BT.601 in video range, from the standard's own coefficients."""
    return 16 + np.asarray(rgb) @ np.array([65.481, 128.553, 24.966]) / 255


def packet_places(path):
    with av.open(path) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def remux(source, target, change=lambda number, packet: packet, rotation=0):
    """Copy the packets that `change` returns."""
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        if rotation:
            stream.set_display_rotation(rotation)
        for number, packet in enumerate(old.demux(video=0)):
            if packet.size and change(number, packet) is not None:
                packet.stream = stream
                new.mux(packet)
    return target
