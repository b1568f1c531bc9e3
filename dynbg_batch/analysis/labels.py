"""Per-pixel labels on disk: a CDnet folder, a folder of mask images, or an .npz file."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from natsort import natsorted, ns
from PIL import Image

from dynbg_batch.analysis.evaluation import BACKGROUND, FOREGROUND, OUTSIDE, SHADOW, UNKNOWN

_IMAGES = {".png", ".bmp", ".tif", ".tiff", ".pgm", ".pbm", ".ppm", ".gif", ".jpg", ".jpeg", ".webp"}
_CDNET = {BACKGROUND, SHADOW, OUTSIDE, UNKNOWN, FOREGROUND}
_ARCHIVE = ".labels.npz"


@dataclass(frozen=True)
class Labels:
    frames: np.ndarray  # the video's frames that are labelled, from 0, in order
    shape: tuple[int, ...]
    picture: Callable[[int], np.ndarray]  # CDnet's values for `frames[i]`


def holds_labels(place: Path) -> bool:
    return place.is_file() or (place / "groundtruth").is_dir() or any(_images(place))


def labels_within(folder: Path) -> dict[str, list[Path]]:
    """The sets of labels in a folder and those below it, by the name of the video that each is for."""
    found: dict[str, list[Path]] = {}
    for place in sorted(folder.iterdir()):
        if place.name.endswith(_ARCHIVE) or (place.is_dir() and holds_labels(place)):
            found.setdefault(place.name.removesuffix(_ARCHIVE), []).append(place)
        elif place.is_dir() and not place.is_symlink():
            for name, places in labels_within(place).items():
                found.setdefault(name, []).extend(places)
    return found


def open_labels(place: Path, video_frames: int, numbered_from: int | None = None) -> Labels:
    """Check the labels' count against the video's. Images are read when they are asked for."""
    if place.is_file():
        labels = _archive(place)
    elif (place / "groundtruth").is_dir():
        labels = _cdnet(place / "groundtruth", place, video_frames)
    elif place.resolve().name == "groundtruth" and (place.resolve().parent / "temporalROI.txt").is_file():
        labels = _cdnet(place, place.resolve().parent, video_frames)
    elif numbered_from is not None:
        labels = _from_images(_by_frame(place, numbered_from, video_frames))
    elif len(paths := natsorted(_images(place), key=lambda path: path.name, alg=ns.IGNORECASE)) == video_frames:
        labels = _from_images(dict(enumerate(paths)))
    else:
        raise ValueError(
            f"{place} has {len(paths)} mask images, and the video has {video_frames} frames. "
            "If the numbers in their names are frames, say with --numbered-from what the first frame's number is."
        )
    if labels.frames[-1] >= video_frames:
        raise ValueError(f"{place} labels frame {labels.frames[-1]}, counting from 0, but the video has {video_frames}")
    return labels


def _images(folder: Path) -> Iterator[Path]:
    return (path for path in folder.iterdir() if path.suffix.lower() in _IMAGES and not path.name.startswith("."))


def _by_frame(folder: Path, first_number: int, video_frames: int) -> dict[int, Path]:
    paths: dict[int, Path] = {}
    for path in sorted(_images(folder)):
        if not (numbers := re.findall(r"\d+", path.stem)):
            raise ValueError(f"{path} has no frame number in its name")
        frame = int(numbers[-1]) - first_number
        if frame in paths:
            raise ValueError(f"{paths[frame]} and {path.name} are labels of the same frame")
        paths[frame] = path
    if not paths:
        raise ValueError(f"{folder} has no label images")
    if not 0 <= min(paths) <= max(paths) < video_frames:
        raise ValueError(
            f"{folder} has labels numbered {min(paths) + first_number} to {max(paths) + first_number}, "
            f"but the video's {video_frames} frames are {first_number} to {video_frames - 1 + first_number}"
        )
    return paths


def _cdnet(images: Path, folder: Path, video_frames: int) -> Labels:
    paths = _by_frame(images, 1, video_frames)
    beside = {path.name.lower(): path for path in folder.iterdir()}
    first, last = _frame_range(beside["temporalroi.txt"]) if "temporalroi.txt" in beside else (1, video_frames)
    if last > video_frames:
        raise ValueError(f"{beside['temporalroi.txt']} runs to frame {last}, but the video has {video_frames} frames")
    if missing := [number for number in range(first, last + 1) if number - 1 not in paths]:
        raise ValueError(
            f"{images} lacks labels for {len(missing)} of frames {first} to {last}, first for {missing[0]}"
        )
    region = next((beside[name] for name in ("roi.bmp", "roi.png") if name in beside), None)
    return _from_images({frame: paths[frame] for frame in range(first - 1, last)}, region)


def _frame_range(path: Path) -> tuple[int, int]:
    match path.read_text(encoding="utf-8-sig", errors="replace").split():
        case [first, last] if first.isdecimal() and last.isdecimal() and 1 <= int(first) <= int(last):
            return int(first), int(last)
    raise ValueError(f"{path} should hold two numbers: the first and the last frame to score, counting from 1")


def _from_images(paths: dict[int, Path], region: Path | None = None) -> Labels:
    frames = sorted(paths)
    shape = _read(paths[frames[0]]).shape

    def checked(path: Path) -> np.ndarray:
        if (picture := _read(path)).shape != shape:
            raise ValueError(f"{path} is {size_of(picture.shape)}, but {paths[frames[0]].name} is {size_of(shape)}")
        return picture

    outside = np.nonzero(checked(region) != FOREGROUND) if region else None

    def picture(i: int) -> np.ndarray:
        labels = checked(paths[frames[i]])
        if outside:
            labels[outside] = OUTSIDE
        return labels

    return Labels(np.array(frames), shape, picture)


def size_of(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} x {shape[0]}"


def _read(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):
                values = np.asarray(image)
                grey = (values // 256 if values.max() > 255 else values).clip(0, 255).astype(np.uint8)
            elif image.mode in ("1", "L"):
                grey = np.array(image.convert("L"))
            else:  # any bright colour counts, and what is transparent is black
                red, green, blue, alpha = (np.asarray(band) for band in image.convert("RGBA").split())
                grey = np.maximum(np.maximum(red, green), blue) * (alpha > 127)
            lossy = image.format == "JPEG"
    except OSError as error:
        raise ValueError(f"{path} cannot be read as an image: {error}") from None
    return _as_cdnet(grey, path, lossy)


def _as_cdnet(grey: np.ndarray, source: Path, lossy: bool = False) -> np.ndarray:
    values = set(np.flatnonzero(Image.fromarray(grey).histogram()).tolist())
    if values <= _CDNET:
        return grey
    if lossy or max(values) > 127:
        return (grey > 127) * np.uint8(FOREGROUND)
    if values <= {0, 1}:
        return grey * np.uint8(FOREGROUND)
    if len(values) > 16:  # the faint rim of a soft-edged mask
        return np.zeros_like(grey)
    raise ValueError(f"{source} has the values {sorted(values)}: labels are 0 and 1, black and white, or CDnet's")


def _archive(path: Path) -> Labels:
    try:
        with np.load(path) as arrays:
            frames, labels = arrays["frames"], arrays["labels"]
    except ValueError, KeyError, TypeError, EOFError, BadZipFile:
        raise ValueError(f"{path} is neither a folder nor an .npz file with `frames` and `labels`") from None
    if labels.ndim != 3 or frames.shape != labels.shape[:1] or not labels.size or frames.dtype.kind not in "iu":
        raise ValueError(
            f"{path} needs one whole number in `frames` {frames.shape} for each of `labels` {labels.shape}"
        )
    ordered, order = np.unique(frames, return_index=True)
    if len(ordered) < len(frames) or ordered[0] < 0:
        raise ValueError(f"{path} has `frames` that are negative or repeated")
    return Labels(ordered.astype(int), labels.shape[1:], lambda i: _as_cdnet(labels[order[i]].astype(np.uint8), path))
