"""Finding recordings, and recognising one again after it was touched, moved or extended."""

import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from dynbg_batch.video.files import absolute, as_text, is_url, list_objects, on_disk, open_file

VIDEO_SUFFIXES = frozenset(
    "264 265 3g2 3gp 3gpp asf avi dav divx dv f4v flv h264 h265 hevc ifv ivf m1v m2p m2t m2ts m2v m4v mjpeg mjpg mkv "  # noqa: SIM905
    "mov mp4 mpe mpeg mpg mts mxf mxg nut ogv qt rm rmvb ts vob webm wmv y4m".split()
)
IMAGE_SUFFIXES = frozenset({"bmp", "jpeg", "jpg", "pgm", "png", "ppm", "tif", "tiff", "webp"})

_NUMBER = re.compile(r"([0-9]+)")
_SAMPLE_BYTES = 2**15
_SAMPLES = 8


class Source(NamedTuple):
    """A video file or a folder of numbered images."""

    path: str
    size: int
    modified: float  # POSIX seconds
    images: int = 0  # how many a folder holds; 0 for a file
    problem: str = ""  # why this input gave no recording


class Fingerprint(NamedTuple):
    content: str  # equal for copies of a recording
    head: str  # of a part that stays as it is while a recorder goes on writing


def find(inputs: Iterable[str | os.PathLike[str]]) -> list[Source]:
    """The recordings at or below each input, once each and in natural order. No file is opened."""
    found: dict[str, Source] = {}
    for path in map(as_text, map(absolute, inputs)):
        try:
            sources = list(_search_bucket(path) if is_url(path) else _search_disk(path))
        except OSError as error:
            sources = [_unreadable(path, error)]
        sources = sources or [Source(path, 0, 0, problem="the folder holds no video and no numbered images")]
        for source in sorted(sources, key=natural_order):
            found.setdefault(source.path, source)
    return list(found.values())


def natural_order(source: Source) -> str:
    """A sorting key that puts 2 before 10."""
    parts = _NUMBER.split(source.path)
    parts[1::2] = [number.zfill(24) for number in parts[1::2]]
    return "".join(parts)


def images_in(path: str) -> list[Source]:
    """The numbered images of a folder, in order. Any other path has none."""
    if is_url(path):
        if _suffix(path) in VIDEO_SUFFIXES:
            return []
        return _series(Source(*item) for item in list_objects(path) if item[0].rpartition("/")[0] == path)
    return _series(_list_folder(path)[0]) if on_disk(path).is_dir() else []


def fingerprint(source: Source) -> Fingerprint:
    """Hashes of samples, so that the cost does not depend on the recording's size."""
    if source.images:
        images = images_in(source.path)
        middles = [_hash_middle(image.path, image.size) for image in images[:: -(-len(images) // _SAMPLES) or 1]]
        return Fingerprint(_hash([str([image.size for image in images]), *middles]), _hash(middles[:1]))
    with open_file(source.path, _SAMPLE_BYTES) as file:
        step = max(_SAMPLE_BYTES, source.size // _SAMPLES)
        offsets = [*range(0, source.size - _SAMPLE_BYTES, step), max(source.size - _SAMPLE_BYTES, 0)]
        samples = [_hash_range(file, offset, min(_SAMPLE_BYTES, source.size)) for offset in offsets]
    return Fingerprint(_hash([str(source.size), *samples]), _hash([_hash_middle(source.path, source.size)]))


def has_grown(source: Source, old_head: str, old_size: int) -> bool:
    """Whether this is the recording that once had that `head` and size, with more of it written since."""
    if source.size <= old_size:
        return False
    head = fingerprint(source).head if source.images else _hash([_hash_middle(source.path, old_size)])
    return head == old_head


def _hash_middle(path: str, size: int) -> str:
    """Recorders rewrite a file's header and end as they close it, but not what lies between."""
    with open_file(path, _SAMPLE_BYTES) as file:
        return _hash_range(file, size // 3, min(size // 3, _SAMPLE_BYTES))


def _hash_range(file: BinaryIO, offset: int, length: int) -> str:
    file.seek(offset)
    return hashlib.sha256(file.read(length)).hexdigest()


def _hash(parts: list[str]) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:32]


def _search_disk(path: str) -> Iterator[Source]:
    if not stat.S_ISDIR((status := on_disk(path).stat()).st_mode):
        if not stat.S_ISREG(status.st_mode):  # reading a pipe would never end
            raise OSError("this is not a regular file")
        yield Source(path, status.st_size, status.st_mtime)
        return
    waiting, visited = [path], set()
    while waiting:
        folder = waiting.pop()
        try:
            status = on_disk(folder).stat()
            if (status.st_dev, status.st_ino) in visited:  # links can lead in circles
                continue
            visited.add((status.st_dev, status.st_ino))
            files, folders = _list_folder(folder)
        except OSError as error:
            yield _unreadable(folder, error)
        else:
            yield from _recordings(folder, files, named=folder == path)
            waiting += sorted(folders, reverse=True)


def _list_folder(folder: str) -> tuple[list[Source], list[str]]:
    """A folder's videos and images, and its subfolders. Plain strings: `Path` objects would cost more than the disk."""
    files, folders = [], []
    with os.scandir(on_disk(folder)) as entries:
        for entry in entries:
            if entry.name == "zarr.json":
                return [], []
            if _is_hidden(entry.name):
                continue
            path = as_text(entry.path)
            if entry.is_dir():
                folders.append(path)
            elif (suffix := _suffix(entry.name)) in VIDEO_SUFFIXES or suffix in IMAGE_SUFFIXES:
                try:
                    status = entry.stat()
                except OSError as error:
                    files.append(_unreadable(path, error))
                else:
                    if entry.is_file():
                        files.append(Source(path, status.st_size, status.st_mtime))
    return files, folders


def _search_bucket(url: str) -> Iterator[Source]:
    objects = [Source(*item) for item in list_objects(url)]
    if [source.path for source in objects] == [url]:
        yield objects[0]
        return
    folders = defaultdict(list)
    for source in objects:
        if not any(map(_is_hidden, source.path.removeprefix(url).split("/"))):
            folders[source.path.rpartition("/")[0]].append(source)
    for folder, files in folders.items():
        yield from _recordings(folder, files, named=folder == url)


def _recordings(folder: str, files: list[Source], named: bool) -> list[Source]:
    """Images beside videos are their thumbnails. A lone image is a recording only if its folder was named."""
    if videos := [file for file in files if _suffix(file.path) in VIDEO_SUFFIXES]:
        return videos
    images = _series(files)
    if len(images) < (1 if named else 2):
        return []
    return [Source(folder, sum(image.size for image in images), max(image.modified for image in images), len(images))]


def _series(files: Iterable[Source]) -> list[Source]:
    """The largest set of images whose names differ only in their numbers."""
    series = defaultdict(list)
    for file in sorted((file for file in files if _suffix(file.path) in IMAGE_SUFFIXES), key=natural_order):
        name = os.path.basename(file.path).rpartition(".")[0]  # noqa: PTH119
        if _NUMBER.search(name) and not _is_hidden(name):
            series[_NUMBER.sub("0", name)].append(file)
    return max(series.values(), key=len, default=[])


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("@eaDir", "#recycle", "$RECYCLE.BIN", "lost+found")


def _suffix(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return suffix.lower() if dot else ""


def _unreadable(path: str, error: OSError) -> Source:
    return Source(path, 0, 0, problem=error.strerror or str(error))
