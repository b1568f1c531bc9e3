"""From whatever a decoder gives to the detector's format, and back to RGB."""

import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from dynbg_batch.models.data import Bytes, Frames
from dynbg_batch.video.probe import Info, is_deep_grey
lazy from dynbg_batch.models.shrink import shrink  # reading pictures should not import numba

# The formats that need no help from FFmpeg's scaler, and how many of their chroma samples make one of 4:2:0.
_CHROMA_BOXES = {
    f"{family}{sampling}p": box
    for family in ("yuv", "yuvj")
    for sampling, box in {"420": (1, 1), "422": (2, 1), "444": (2, 2)}.items()
}
_FROM_FULL_RANGE = [(219 / 255, 16.0), *2 * [(224 / 255, 128 - 128 * 224 / 255)]]  # gain and offset of Y, U and V


class Converter:
    """Converts the frames of one recording, whose size and pixel format may change on the way."""

    def __init__(self, info: Info) -> None:
        self._info = info
        self._reformatter = VideoReformatter()  # kept, since setting one up costs more than a frame

    @staticmethod
    def compile() -> None:
        shrink(np.zeros((1, 1, 1), np.uint8), 1, (1, 1), np.empty((1, 1, 1), np.uint8))

    def fill(self, frame: av.VideoFrame, luma: Bytes, chroma: Bytes) -> None:
        """Write a frame, upright and at the size of `luma`, into the planes of one of `Frames`."""
        targets = [np.rot90(plane, -self._info.turns) if self._info.turns else plane for plane in (luma, *chroma)]
        height, width = targets[0].shape
        scale = max(frame.height // height, 1)
        if (frame.height // scale, frame.width // scale) != (height, width):
            frame, scale = self._reformat(frame, "yuv420p", height, width), 1
        elif frame.format.name not in _CHROMA_BOXES:
            frame = self._reformat(frame, "yuv420p", frame.height, frame.width)
        down, across = _CHROMA_BOXES[frame.format.name]
        boxes = [(scale, scale), *2 * [(scale * down, scale * across)]]
        levels = _FROM_FULL_RANGE if _is_full_range(frame) else 3 * [(1.0, 0.0)]
        for plane, box, (gain, offset), target in zip(frame.planes, boxes, levels, targets, strict=True):
            rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
            if box == (1, 1) and gain == 1:
                target[:] = rows[:, : plane.width]
            else:
                shrink(rows[None], plane.width, box, target[None], gain, offset)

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
        return self._reformatter.reformat(
            frame,
            width,
            height,
            layout,
            interpolation="AREA",
            src_color_range=ColorRange.JPEG if _is_full_range(frame) else ColorRange.MPEG,
            dst_color_range=ColorRange.JPEG if layout == "rgb24" else ColorRange.MPEG,
            dst_colorspace="ITU601" if frame.format.is_rgb else None,
            threads=1,
        )


def _is_full_range(frame: av.VideoFrame) -> bool:
    layout = frame.format
    return frame.color_range == ColorRange.JPEG or layout.name.startswith(("yuvj", "gray")) or layout.is_rgb


def to_rgb(frames: Frames, index: int) -> Bytes:
    """One of the frames as a picture of shape (height, width, 3)."""
    height, width = frames.luma.shape[1:]
    chroma = frames.chroma[index].repeat(2, axis=1).repeat(2, axis=2)[:, :height, :width]
    frame = av.VideoFrame.from_ndarray(np.concatenate([frames.luma[index, None], chroma]), "yuv444p")
    return np.ascontiguousarray(frame.to_ndarray(format="rgb24", threads=1), np.uint8)
