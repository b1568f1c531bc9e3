"""A job from start to end."""

import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
lazy from distributed import Client

from dynbg_batch.job import Job, JobError
from dynbg_batch.pipeline import preflight
from dynbg_batch.pipeline.context import Context, JobFailed
from dynbg_batch.pipeline.forking import start_fork_server
from dynbg_batch.pipeline.plan import Backlog, assign, compare, is_gone, open_store
from dynbg_batch.pipeline.progress import Progress
from dynbg_batch.pipeline.recycling import recycling
from dynbg_batch.pipeline.summary import Summary, summarise
from dynbg_batch.store import index
from dynbg_batch.store.leases import Holder
from dynbg_batch.store.place import Folder, place
from dynbg_batch.store.records import Video
from dynbg_batch.store.root import LeaseLost
from dynbg_batch.store.tidy import commit_tidily, has_litter
from dynbg_batch.units import count_text
lazy from dynbg_batch.pipeline.cluster import Cluster, connect
lazy from dynbg_batch.pipeline.dispatch import Dispatcher, identify_all


def run_job(job: Job, client: Client | None = None, progress: bool = True, sole_job: bool = False) -> Summary:
    """`sole_job` says that this process ends with the job, which lets local workers start sooner."""
    began, shown = time.monotonic(), Progress(progress)
    if client and job.scheduler:
        raise JobError("give a client or a scheduler, not both")
    store, exists = open_store(job)
    backlogs = [compare(job, camera, store if exists else None) for camera in job.cameras]
    store.create()

    own_cluster = client is None and not job.scheduler
    scratch = job.scratch or (tempfile.gettempdir() if own_cluster else f"{store.place.location}/scratch")
    with _stopping_on_sigterm(), _leased(Holder(store, scratch)) as holder:
        holder.take_over()
        unreachable = [(backlog.camera.name, video) for backlog in backlogs for video in backlog.unreachable]
        index.update(holder, add=unreachable, drop=_stale(holder, backlogs))
        touched = {video.id for _, video in unreachable}
        if any(backlog.arrivals or len(backlog.again) for backlog in backlogs):
            start_method = start_fork_server() if own_cluster and sole_job else "spawn"
            touched |= _work(job, client, start_method, holder, backlogs, shown)
        videos = index.read_all(store, [camera.name for camera in job.cameras])
        _tidy(holder, videos)
    return summarise(store.place.location, backlogs, videos, touched, shown.done, time.monotonic() - began)


def _work(
    job: Job, client: Client | None, start_method: str, holder: Holder, backlogs: list[Backlog], shown: Progress
) -> set[str]:
    """Returns the ids of the videos that it worked on. A job with nothing new does without this, and without Dask."""
    own_cluster = client is None and not job.scheduler
    context = _context(job, holder, own_cluster)
    context.scratch.put(preflight.SCRATCH_MARK)
    check = None if own_cluster else partial(preflight.check_worker, context, preflight.sample_paths(backlogs))

    with connect(job, client, context.local_scratch, start_method) as client:
        cluster = Cluster(client, context, check, job.worker_wait_seconds)
        cluster.meet_workers()
        shown.say(f"Dask dashboard: {client.dashboard_link}")
        if not cluster.threads:
            shown.say("Waiting for workers to join the cluster.")

        changes, unopened = [], []
        for backlog, identities in zip(backlogs, identify_all(cluster, context, backlogs), strict=True):
            changes += assign(job, backlog, [identity for identity in identities if identity.video.content])
            unopened += [(backlog.camera.name, video) for video, _ in identities if not video.content]
        preflight.check_layouts(changes, job.tile, cluster.memory, context.scratch)
        queued = [(change.camera.name, video) for change in changes for video in change.videos]
        index.update(holder, add=[*unopened, *(pair for pair in queued if _is_new(pair[1]))])
        shown.say(f"Working on {count_text(len(queued), 'video')} with {count_text(cluster.threads, 'worker')}.")

        dispatcher = Dispatcher(cluster, context, holder, shown)
        dispatcher.run(changes)
    index.update(holder, add=dispatcher.abandoned, drop=[video.id for _, video in queued])
    return {video.id for _, video in [*queued, *unopened]}


def _context(job: Job, holder: Holder, own_cluster: bool) -> Context:
    scratch, local = place(holder.lease.scratch), None
    if isinstance(scratch, Folder) and (own_cluster or job.scratch):
        local = scratch.location
        if own_cluster:  # elsewhere, a worker that was given up for dead may still be reading
            scratch = recycling(local)
    return Context(holder.store, scratch, local, job.keep_frames, job.tile, job.segment_frames, job.stall_seconds)


def _is_new(video: Video) -> bool:
    return video.status == "pending" and not video.frames


def _stale(holder: Holder, backlogs: list[Backlog]) -> Iterator[str]:
    """The inputs that earlier jobs left without a record, and that this one looks at afresh or that are gone."""
    waiting = index.waiting(holder.store).select(["id", "camera", "path", "modified"]).to_pylist()
    listed = {backlog.camera.name: backlog.listed for backlog in backlogs}
    arriving = {(backlog.camera.name, video.path) for backlog in backlogs for video in backlog.arrivals if waiting}
    for row in (row for row in waiting if row["camera"] in listed):
        camera, path, was_listed = row["camera"], row["path"], bool(row["modified"])
        if (camera, path) in arriving or not was_listed or (path not in listed[camera] and is_gone(path)):
            yield row["id"]


def _tidy(holder: Holder, videos: pa.Table) -> None:
    """Drop the checkpoints of days that are over, and editions that were replaced a while ago."""
    days = videos.group_by("camera").aggregate([("stretch", "max")])["stretch_max"].to_pylist()
    for key in pc.unique(videos.filter(pc.field("untidy"))["stretch"]).to_pylist():
        closed, seen = key not in days, holder.store.read(key)
        if seen and has_litter(seen, closed) and holder.claim([key]):
            commit_tidily(holder.store, holder.store.read(key) or seen, closed)
            holder.release([key])


@contextmanager
def _leased(holder: Holder) -> Iterator[Holder]:
    """However the job ends, its scratch goes and the index learns what it did."""
    try:
        yield holder
    except OSError as error:
        where = error.filename or holder.store.place.location
        raise JobFailed(f"cannot use {where}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            place(holder.lease.scratch).remove()
        with suppress(OSError, LeaseLost):
            holder.release_all()
            index.update(holder)
        with suppress(OSError):
            holder.close()
            place(holder.lease.scratch).remove()  # again, for a worker may have added to it until the lease ended


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """systemd and Slurm stop a job with SIGTERM, which then has the same orderly end as Ctrl-C."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
