"""Reading one picture of a folder of numbered images."""

import av
import imageio.v3 as imageio
import numpy as np
from PIL.Image import DecompressionBombError

from dynbg_batch.video.container import check_size
from dynbg_batch.video.files import VideoError, open_file


def read_image(path: str) -> av.VideoFrame:
    """The picture, turned as its EXIF data says."""
    with open_file(path) as file:
        content = file.read()
    try:
        with imageio.imopen(content, "r", plugin="pillow") as image:
            header = image.properties(index=0)
            check_size(header.shape[1], header.shape[0])
            deep = header.dtype.itemsize > 1
            pixels = image.read(index=0, rotate=True, mode=None if deep else "RGB", writeable_output=False)
    except (OSError, ValueError, SyntaxError, DecompressionBombError) as error:  # Pillow's words for a bad file
        raise VideoError(f"the image {path.rpartition('/')[2]} cannot be read ({error.__cause__ or error})") from None
    if deep:
        return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels, "<u2"), "gray16le")
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
