"""Keeps what was derived from a part, so that a day's objects are gone through once and not at every question.

It lies in the user's cache folder, since a reader never writes to a store. Deleting it loses nothing.
"""

import hashlib
import inspect
import io
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from dynbg_batch.store.parts import Part
from dynbg_batch.store.place import Folder
from dynbg_batch.store.records import digest

Arrays = dict[str, np.ndarray]

_FEWEST_ROWS = 3000  # frames and objects; a shorter clip is read as fast as its cache


def cached(derive: Callable[[Part], Arrays]) -> Callable[[Part], Arrays]:
    code = hashlib.sha256(Path(inspect.getfile(derive)).read_bytes()).hexdigest()

    @wraps(derive)
    def recall(part: Part) -> Arrays:
        if part.edition.rows + part.edition.arrays["object_frame"].rows < _FEWEST_ROWS:
            return derive(part)
        # One file for each stretch's group: new footage or code replaces it.
        folder = Folder(str(user_cache_path("dynbg_batch") / "derived" / digest(part.place.location, length=16)))
        key = f"{part.group}.{derive.__name__}.npz"
        videos = [(video.id, video.first, video.frames) for video in part.videos]
        content = digest(code, part.edition.created.isoformat(), videos, length=32)
        with suppress(OSError, EOFError, BadZipFile), np.load(Path(folder.location, key)) as kept:
            if kept["content"] == content:
                return {name: kept[name] for name in kept if name != "content"}
        arrays, file = derive(part), io.BytesIO()
        np.savez_compressed(file, allow_pickle=False, content=content, **arrays)
        with suppress(OSError):  # a home that is full or read-only costs only time
            folder.put(key, file.getbuffer())
        return arrays

    return recall
