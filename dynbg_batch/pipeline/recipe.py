"""The settings that results depend on, in a form that can be stored and compared."""

import hashlib
from collections.abc import Iterator
from typing import Any

from dynbg_batch.job import Camera, JobError
from dynbg_batch.store.records import Recipe
from dynbg_batch.video.files import open_file
from dynbg_batch.video.find import find, fingerprint

CLOCK_SETTINGS = {"timezone", "time_pattern"}


def recipe_of(camera: Camera, keep_frames: bool) -> Recipe:
    own = camera.model_dump(mode="json", exclude={"name", "sources", "since", "until", "settings"})
    unused = {"dtm", "silk"} - {camera.settings.paper and camera.settings.model}  # the published models' settings
    recipe: Recipe = camera.settings.model_dump(mode="json", exclude=unused) | own | {"keep_frames": keep_frames}
    for region in recipe["regions"]:
        if region["image"]:
            region["image"] = _content(region["image"])  # so the image may move, but not change unnoticed
    if (paper := camera.settings.paper) and paper.training_clip:
        recipe[camera.settings.model]["training_clip"] = _clip_content(paper.training_clip)
    return recipe


def differences(old: Recipe, new: Recipe) -> Iterator[tuple[str, Any, Any]]:
    """The names and values of the settings by which old results fall short of new ones.

    A setting that only one of them has was added or dropped by a release, and makes no difference.
    """
    for name in sorted(old.keys() & new.keys() - {"snapshot_seconds"}):
        if isinstance(old[name], dict) and isinstance(new[name], dict):
            yield from ((f"{name}.{inner}", *values) for inner, *values in differences(old[name], new[name]))  # type: ignore[misc]
        elif old[name] != new[name] and not (name.startswith("keep_") and old[name]):
            yield name, old[name], new[name]


def _clip_content(path: str) -> str:
    clip, *others = find([path])
    if clip.problem or others:
        raise JobError(f"the training clip {path} cannot be used: {clip.problem or 'it holds several videos'}")
    return fingerprint(clip).content


def _content(path: str) -> str:
    try:
        with open_file(path) as file:
            return f"sha256:{hashlib.sha256(file.read()).hexdigest()}"
    except OSError as error:
        raise JobError(f"the region's image {path} cannot be read: {error.strerror or error}") from None
