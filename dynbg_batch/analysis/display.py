"""What notebooks show."""

from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
lazy from matplotlib import pyplot as plt
lazy from matplotlib.axes import Axes

from dynbg_batch.analysis import pictures
from dynbg_batch.analysis.catalog import Catalog
from dynbg_batch.analysis.status import STATUSES, status
from dynbg_batch.store.parts import Part
from dynbg_batch.store.schema import Quality
from dynbg_batch.units import count_text, time_text
lazy from dynbg_batch.video.decode import read_pictures


def summary_html(catalog: Catalog) -> str:
    """From the index alone, so that showing an archive is quick whatever its size."""
    found = status(catalog.store)

    def local(camera: dict, time: str) -> str:
        return f"{pd.Timestamp(camera[time]).tz_convert(camera['timezone']):%Y-%m-%d %H:%M}" if camera[time] else ""

    rows = [
        {
            "camera": camera["name"] or "(stand-alone videos)",
            "from": local(camera, "first"),
            "to": local(camera, "last"),
        }
        | {"time zone": camera["timezone"], "footage": time_text(camera["seconds"]), "frames": f"{camera['frames']:,}"}
        | {"gaps": len(camera["gaps"])}
        | {name: camera["videos"][name] for name in STATUSES}
        for camera in found["cameras"]
    ]
    # The class keeps MathJax from reading a name with dollar signs as a formula.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>dynbg_batch.Archive</b> {escape(found["store"])}: '
        f"{count_text(sum(found['videos'].values()), 'video')}</p>{pd.DataFrame(rows).to_html(index=False, border=0)}"
        "<p>Tables: <code>.videos .events .find_events() .objects()</code><br>"
        "Lazy: <code>.video() .camera() .activity() .heat_map() .snapshots()</code><br>"
        "Pictures: <code>.scene() .plot_frame()</code></p></div>"
    )


def plot_frame(part: Part, seconds: float, ax: Axes | None) -> Axes:
    """Without the source, the mask is drawn over the stored picture of the scene, and the title says so."""
    (video,) = part.videos
    times = part.read("seconds", slice(video.first, video.first + video.frames))
    if not 0 <= seconds <= times[-1] + 1 / video.rate:
        raise ValueError(f"{video.path} has frames from 0 to {times[-1]:.2f} s, and none at {seconds} s")
    frame = int(abs(times - seconds).argmin())
    title = f"{Path(video.path).name} at {times[frame]:.2f} s"
    if quality := part.read("quality", video.first + frame).item():
        title += f", not judged: {Quality(quality).name.lower()}"
    try:
        pictures.check_source(video)
        _, picture = next(read_pictures(video.path, times[frame], frame_rate=part.edition.recipe["frame_rate"]))
    except pictures.SourceGone:
        picture = np.asarray(pictures.scene([part]).resize((video.width, video.height)))
        title += "\n(the recording is gone: this is its mask over a stored picture of the scene)"
    ax = ax or plt.subplots(layout="constrained")[1]
    mask = part.read("mask", video.first + frame)
    ax.imshow(pictures.marked(picture, mask, tint=True), extent=(0, video.width, video.height, 0))
    ax.set_title(title, fontsize="medium", parse_math=False)
    return ax
