"""What a job would do and need, for --dry-run. Nothing is written, and no cluster is started."""

from dataclasses import dataclass
from math import prod

from dynbg_batch.job import Job, JobError
from dynbg_batch.models.layout import Layout
from dynbg_batch.pipeline import sizing
from dynbg_batch.pipeline.plan import Backlog, compare, open_store, source_of
from dynbg_batch.store import index
from dynbg_batch.units import count_text, printable, size_text, time_text
from dynbg_batch.video.files import VideoError
from dynbg_batch.video.times import start_time
lazy from dynbg_batch.video.probe import analysed_shape, probe

_SAMPLED_FILES = 200


@dataclass(frozen=True)
class CameraEstimate:
    name: str | None
    timezone: str
    videos: int  # to be worked on
    known: int  # that need no work
    unreadable: list[str]  # of the files that were sampled, each with the cause
    seconds: float  # of footage
    frames: int
    sizes: list[str]
    memory: int  # in bytes, for each worker
    scratch: int
    output: int

    def __str__(self) -> str:
        work = f"{count_text(self.videos, 'video')} to process ({self.known:,} already in the store)"
        footage = f"{time_text(self.seconds)} of footage, {count_text(self.frames, 'frame')}"
        title = "Stand-alone videos" if self.name is None else f"Camera {self.name}"
        lines = [f"{title} (time zone {self.timezone}): {work}", *([footage] if self.frames else [])]
        return "\n  ".join(map(printable, [*lines, *self.sizes, *self.unreadable]))


@dataclass(frozen=True)
class Estimate:
    cameras: list[CameraEstimate]
    workers: int

    def __str__(self) -> str:
        memory, scratch = (max(getattr(camera, name) for camera in self.cameras) for name in ("memory", "scratch"))
        videos, frames, output = (
            sum(getattr(c, name) for c in self.cameras) for name in ("videos", "frames", "output")
        )
        totals = [
            f"Work: {count_text(videos, 'video')}, {count_text(frames, 'frame')}",
            f"Memory: about {size_text(memory)} for each worker, {size_text(memory * self.workers)} for {self.workers}",
            f"Scratch: up to about {size_text(scratch)}",
            f"Output: about {size_text(output)}, far less if the scene is calm",
        ]
        return "\n".join([*map(str, self.cameras), *totals, "This was a dry run: nothing was written."])


def estimate(job: Job) -> Estimate:
    store, exists = open_store(job)
    workers = job.workers or sizing.default_workers()
    backlogs = [compare(job, camera, store if exists else None) for camera in job.cameras]
    return Estimate([_estimate(job, backlog, workers) for backlog in backlogs], workers)


def _estimate(job: Job, backlog: Backlog, workers: int) -> CameraEstimate:
    """Opens a sample of the files, and scales what they hold by the size of all."""
    camera, videos = backlog.camera, [*backlog.arrivals, *index.videos(backlog.again)]
    sample = videos[:: len(videos) // _SAMPLED_FILES + 1]
    unreadable = [f"cannot be read: {video.path}: {video.message}" for video in backlog.unreachable]
    layouts: dict[tuple[int, int], tuple[Layout, sizing.Needs]] = {}
    in_period = seconds = frames = output = footprint = 0.0
    for video in sample:
        try:
            info = probe(video.path, camera.frame_rate)
        except (OSError, VideoError) as error:
            unreadable.append(f"cannot be read: {video.path}: {error}")
            in_period += 1
            continue
        start = start_time(source_of(video), camera.zone, camera.time_pattern, lambda info=info: info).time  # type: ignore[misc]
        if (camera.since and start < camera.since) or (camera.until and start >= camera.until):
            continue
        if info.shape not in layouts:
            try:
                layout = Layout(camera.settings, analysed_shape(info.shape, camera.scale)[1], info.shape)
            except ValueError as error:
                raise JobError(f"{video.path}: {error}") from None
            layouts[info.shape] = layout, sizing.needs(layout, job.tile, info.rate, 1)
        layout, needs = layouts[info.shape]
        count = info.duration * info.rate
        snapshots = max(info.duration / camera.snapshot_seconds, camera.name is None)
        in_period, seconds, frames = in_period + 1, seconds + info.duration, frames + count
        output += sizing.output_bytes(layout, count, snapshots, camera.keep_score, job.keep_frames)
        footprint += 2.5 * count * prod(layout.shape) + 2 * needs.state

    scale = sum(video.size for video in videos) / max(sum(video.size for video in sample), 1)
    all_needs = [needs for _, needs in layouts.values()]
    return CameraEstimate(
        name=camera.name,
        timezone=camera.timezone,
        videos=round(in_period * len(videos) / max(len(sample), 1)),
        known=len(backlog.unchanged) - len(backlog.again),
        unreadable=unreadable,
        seconds=seconds * scale,
        frames=round(frames * scale),
        sizes=["{1}x{0} analysed at {3}x{2}".format(*source, *layout.shape) for source, (layout, _) in layouts.items()],
        memory=max((needs.memory for needs in all_needs), default=0),
        scratch=int(min(max((needs.scratch for needs in all_needs), default=0) * workers, footprint * scale)),
        output=int(output * scale),
    )
