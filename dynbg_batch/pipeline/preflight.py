"""What is checked before any work, so that a job does not fail hours into it."""

import math
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from dynbg_batch.job import JobError
from dynbg_batch.models.layout import Layout
from dynbg_batch.pipeline import presets, sizing
from dynbg_batch.pipeline.context import Context, JobFailed
from dynbg_batch.pipeline.plan import Backlog, Change, cause, is_gone
from dynbg_batch.store.place import Folder, Place
from dynbg_batch.store.root import LeaseLost
from dynbg_batch.units import size_text
lazy from dynbg_batch.video.probe import analysed_shape

SCRATCH_MARK = "mark"


def sample_paths(backlogs: list[Backlog]) -> list[list[str]]:
    """Groups of paths, of each of which a worker must reach one. A single file may have been deleted meanwhile."""
    groups = []
    for backlog in backlogs:
        paths = [video.path for video in backlog.arrivals] or sorted(backlog.listed)
        groups.append([paths[0], paths[len(paths) // 2], paths[-1]] if paths else [])
        groups += [[region.image] for region in backlog.camera.settings.regions if region.image]
        groups += [[clip]] if (clip := presets.training_clip(backlog.camera)) else []
    return [group for group in groups if group]


def check_worker(context: Context, groups: list[list[str]]) -> None:
    """This runs on each worker of a cluster that is not our own."""
    with _reaching(f"the store {context.store.place.location}"):
        context.store.publish({f"jobs/{context.store.job}/probe": b""})
    with _reaching(f"the scratch {context.scratch.location}"):
        context.scratch.get(SCRATCH_MARK)
        context.scratch.put(uuid.uuid4().hex)
    for paths in groups:
        if all(map(is_gone, paths)):
            raise JobFailed(f"cannot reach the source {paths[0]}; every worker needs it at that path")


@contextmanager
def _reaching(what: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError, LeaseLost:
        raise JobFailed(f"cannot reach {what}; it must be on S3, or on a file system that all share") from None
    except OSError as error:
        raise JobFailed(f"cannot write to {what}: {cause(error)}") from None


def check_layouts(changes: list[Change], tile: int | None, memory: int, scratch: Place) -> None:
    """Refuse regions that do not fit the picture, and models that do not fit a worker or the scratch."""
    presets.check(changes)
    examples = {}
    for change in changes:
        if video := next((video for video in change.videos if video.width), None):
            examples[change.camera.name, video.height, video.width] = change.camera, video
    for camera, video in examples.values():
        source_shape = video.height, video.width
        try:
            layout = Layout(camera.settings, analysed_shape(source_shape, camera.scale)[1], source_shape)
        except ValueError as error:
            raise JobError(f"{video.path}: {error}") from None
        needs = sizing.needs(layout, tile, video.rate, workers=1)
        lighter = camera.settings.paper.lighter if camera.settings.paper else "raise scale"
        if needs.memory > memory:
            advice = f"lower tile, or {lighter}" if tile else lighter
            raise JobError(
                f"{video.path}: a worker needs {size_text(needs.memory)} and has {size_text(memory)}; {advice}"
            )
        free = shutil.disk_usage(scratch.location).free if isinstance(scratch, Folder) else math.inf
        # With less state than this it is the disk that is at fault, and the job says so when that is full.
        if 2 * needs.state > max(free, 2**31):
            shortage = f"the model needs {size_text(2 * needs.state)} of scratch, and there is {size_text(free)}"
            raise JobError(f"{video.path}: {shortage}; {lighter}, or choose another scratch")
