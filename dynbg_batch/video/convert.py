"""From whatever a decoder gives to the detector's format, and back to RGB."""

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from dynbg_batch.models.data import Bytes, Frames
from dynbg_batch.video.probe import Info, is_deep_grey


class Converter:
    """Converts the frames of one recording, whose size and pixel format may change on the way."""

    def __init__(self, info: Info) -> None:
        self._info = info
        self._reformatter = VideoReformatter()  # kept, since setting one up costs more than a frame

    def fill(self, frame: av.VideoFrame, luma: Bytes, chroma: Bytes) -> None:
        """Write a frame, upright and at the size of `luma`, into the planes of one of `Frames`."""
        targets = [np.rot90(plane, -self._info.turns) if self._info.turns else plane for plane in (luma, *chroma)]
        height, width = targets[0].shape
        scale = frame.height // height
        if (frame.height // (scale or 1), frame.width // (scale or 1)) != (height, width) or not scale:
            scale = 1
            frame = self._reformat(frame, "yuv420p", height, width)
        elif frame.format.name != "yuv420p" or frame.color_range == ColorRange.JPEG:
            frame = self._reformat(frame, "yuv420p", frame.height, frame.width)
        for plane, target in zip(frame.planes, targets, strict=True):
            rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
            if scale == 1:
                target[:] = rows[:, : plane.width]
            else:
                from dynbg_batch.video.shrink import shrink  # only this needs numba

                shrink(rows, plane.width, scale, target)

    def picture(self, frame: av.VideoFrame) -> Bytes:
        """A frame as upright RGB at the recording's size."""
        height, width = self._info.shape[:: -1 if self._info.turns % 2 else 1]
        stored = self._reformat(frame, "rgb24", height, width).to_ndarray()
        return np.ascontiguousarray(np.rot90(np.asarray(stored, np.uint8), self._info.turns))

    def _reformat(self, frame: av.VideoFrame, layout: str, height: int, width: int) -> av.VideoFrame:
        if self._info.levels and is_deep_grey(frame):
            black, white = self._info.levels
            deep = np.asarray(frame.to_ndarray(format="gray16le"), np.uint16)
            grey = (deep.clip(black, white) - np.uint16(black)) // np.uint16((white - black + 1) // 256)
            frame = av.VideoFrame.from_ndarray(grey.astype(np.uint8), "gray")
        name = frame.format.name
        full = frame.color_range == ColorRange.JPEG or name.startswith(("yuvj", "gray")) or frame.format.is_rgb
        return self._reformatter.reformat(
            frame,
            width,
            height,
            layout,
            interpolation="AREA",
            src_color_range=ColorRange.JPEG if full else ColorRange.MPEG,
            dst_color_range=ColorRange.JPEG if layout == "rgb24" else ColorRange.MPEG,
            dst_colorspace="ITU601" if frame.format.is_rgb else None,
            threads=1,
        )


def to_rgb(frames: Frames, index: int) -> Bytes:
    """One of the frames as a picture of shape (height, width, 3)."""
    height, width = frames.luma.shape[1:]
    chroma = frames.chroma[index].repeat(2, axis=1).repeat(2, axis=2)[:, :height, :width]
    frame = av.VideoFrame.from_ndarray(np.concatenate([frames.luma[index, None], chroma]), "yuv444p")
    return np.ascontiguousarray(frame.to_ndarray(format="rgb24", threads=1), np.uint8)
