"""Writing pictures as a video file."""

import os
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, repeat
from pathlib import Path

import av
import numpy as np

_TICK = Fraction(1, 90_000)


def write_video(
    path: str | os.PathLike[str],
    pictures: Iterable[np.ndarray],
    rate: float = 25,
    codec: str = "libx264",
    pix_fmt: str = "yuv420p",
    options: dict[str, str] | None = None,
    format: str | None = None,
    seconds: Iterable[float] | None = None,
) -> Path:
    """Encode RGB, 8-bit grey or 16-bit grey pictures. `options` go to FFmpeg's encoder and container.

    Pictures follow each other at `rate`, unless `seconds` gives the time of each.
    """
    pictures = iter(pictures)
    first = next(pictures)
    layout = "rgb24" if first.ndim == 3 else "gray" if first.dtype == np.uint8 else "gray16le"
    defaults = {"libx264": {"crf": "18", "preset": "veryfast"}, "libx265": {"x265-params": "log-level=none"}}
    with av.open(Path(path), "w", format=format, options=dict(options or {})) as container:
        exact_rate = Fraction(rate).limit_denominator(1001)
        stream = container.add_stream(codec, exact_rate, options=defaults.get(codec, {}) | (options or {}))
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width = first.shape[:2]
        encoder.pix_fmt = pix_fmt
        if seconds is not None:
            encoder.time_base = _TICK
        for picture, time in zip(chain([first], pictures), repeat(None) if seconds is None else seconds, strict=False):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), layout)
            if time is not None:
                frame.pts, frame.time_base = round(time / _TICK), _TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)
