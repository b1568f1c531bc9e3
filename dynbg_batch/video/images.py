"""Reading one picture of a folder of numbered images."""

import av
import imageio.v3 as imageio
import numpy as np
from PIL.Image import DecompressionBombError

from dynbg_batch.video.container import DECODER_OPTIONS, check_size, decode
from dynbg_batch.video.files import VideoError, open_file

_LAYOUTS = {"colour": ("RGB", "rgb24"), "grey": ("L", "gray"), "deep": ("I", "gray16le")}  # Pillow's and FFmpeg's


def read_image(path: str) -> av.VideoFrame:
    """The picture, turned as its EXIF data says."""
    with open_file(path) as file:
        content = file.read()
    return _read_plain_jpeg(content) or _read_any(content, path.rpartition("/")[2])


def _read_plain_jpeg(content: bytes) -> av.VideoFrame | None:
    """FFmpeg gives a JPEG's own YUV planes, in a third of the time that the way through RGB takes."""
    if not content.startswith(b"\xff\xd8"):
        return None
    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = dict(DECODER_OPTIONS)
    frames, failed = decode(decoder, av.Packet(content))
    if failed or not frames or frames[0].side_data.get("DISPLAYMATRIX"):
        return None
    check_size(frames[0].width, frames[0].height)
    return frames[0]


def _read_any(content: bytes, name: str) -> av.VideoFrame:
    try:
        header = imageio.improps(content, plugin="pillow", index=0)
        check_size(header.shape[1], header.shape[0])
        mode, layout = _LAYOUTS["colour" if len(header.shape) == 3 else "deep" if header.dtype.itemsize > 1 else "grey"]
        pixels = imageio.imread(content, plugin="pillow", index=0, rotate=True, mode=mode, writeable_output=False)
    except (OSError, ValueError, SyntaxError, DecompressionBombError) as error:  # Pillow's words for a bad file
        raise VideoError(f"the image {name} cannot be read ({error.__cause__ or error})") from None
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels, "<u2" if mode == "I" else "u1"), layout)
