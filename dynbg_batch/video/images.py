"""Reading one picture of a folder of numbered images."""

import av
import imageio.v3 as imageio
import numpy as np
from PIL.Image import DecompressionBombError

from dynbg_batch.video.container import check_size
from dynbg_batch.video.files import VideoError, open_file

_LAYOUTS = {"colour": ("RGB", "rgb24"), "grey": ("L", "gray"), "deep": ("I", "gray16le")}  # Pillow's and FFmpeg's


def read_image(path: str) -> av.VideoFrame:
    """The picture, turned as its EXIF data says."""
    with open_file(path) as file:
        content = file.read()
    try:
        header = imageio.improps(content, plugin="pillow", index=0)
        check_size(header.shape[1], header.shape[0])
        mode, layout = _LAYOUTS["colour" if len(header.shape) == 3 else "deep" if header.dtype.itemsize > 1 else "grey"]
        pixels = imageio.imread(content, plugin="pillow", index=0, rotate=True, mode=mode, writeable_output=False)
    except (OSError, ValueError, SyntaxError, DecompressionBombError) as error:  # Pillow's words for a bad file
        raise VideoError(f"the image {path.rpartition('/')[2]} cannot be read ({error.__cause__ or error})") from None
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels, "<u2" if mode == "I" else "u1"), layout)
