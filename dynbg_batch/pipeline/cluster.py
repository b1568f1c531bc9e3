"""Runs steps on Dask. No other module of the pipeline knows of it.

Tasks depend on each other only through this module, never through futures: when a worker dies, Dask would replay a
chain of futures from its beginning. The scheduler holds no more tasks than the cluster has threads.
"""

import importlib.metadata
import itertools
import logging
import os
import queue
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.machinery import ModuleSpec
from typing import Any

import dask
from distributed import Client, Future, LocalCluster, get_worker
from distributed.client import FutureCancelledError
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

from dynbg_batch.job import Job
from dynbg_batch.pipeline import tls  # noqa: F401
from dynbg_batch.pipeline.context import VERSION, Context, JobFailed
from dynbg_batch.pipeline.forking import WORKER_ENVIRONMENT, interrupts_deferred
from dynbg_batch.pipeline.plan import Change, cause
from dynbg_batch.pipeline.recycling import recycling
from dynbg_batch.pipeline.schedule import Report, Routine, Step, run_whole
from dynbg_batch.pipeline.sizing import default_workers
from dynbg_batch.store.place import Folder

_TOPIC = "dynbg_batch"
_TICK_SECONDS = 1

_LOCAL_CONFIG = {
    **{f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in WORKER_ENVIRONMENT.items()},
    "distributed.worker.profile.enabled": False,
}


@dataclass(eq=False)
class _Active:
    routine: Routine
    awaited: Step | None = None
    running: int = 0
    error: Exception | None = None


class Cluster:
    def __init__(self, client: Client, context: Context, check: Callable[[], None] | None, wait_seconds: float) -> None:
        self.threads = 0
        self.may_grow = check is not None  # only the workers of another's cluster are checked
        self.memory = MEMORY_LIMIT  # of the worker that has least
        self._client, self._context, self._check, self._wait_seconds = client, context, check, wait_seconds
        self._checked: set[str] = set()
        self._last_manned = time.monotonic()
        self._current: _Active
        self._waiting: dict[Step, _Active] = {}
        self._running: dict[Future, tuple[Step, _Active]] = {}
        self._anchors: dict[str, Future] = {}
        self._numbers = itertools.count(1)
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def submit(self, function: Callable[..., Any], *arguments: Any, after: Iterable[Step] = ()) -> Step:
        step = Step(function, arguments, list(after))
        self._waiting[step] = self._current
        return step

    def submit_whole(self, changes: list[Change]) -> Step:
        return self.submit(_run_whole, self._context, changes)

    def run(self, routines: Iterator[Routine | None], tick: Callable[[], None]) -> None:
        """Start each routine when a thread is idle. None means that there will be more, but not yet.

        A step's error is thrown into its routine, once that has no step running.
        """
        active: list[_Active] = []
        exhausted, next_tick = False, time.monotonic() + _TICK_SECONDS
        while active or not exhausted:
            active = [each for each in active if self._resume(each)]
            self._launch()
            if not exhausted and max(len(self._running), len(active)) < self.threads:
                try:
                    if routine := next(routines):
                        active.append(_Active(routine))
                        continue
                except StopIteration:
                    exhausted = True
            if active or not exhausted:
                with suppress(queue.Empty):
                    self._collect(self._finished.get(timeout=_TICK_SECONDS))
            if time.monotonic() > next_tick:
                self.meet_workers()
                tick()
                next_tick = time.monotonic() + _TICK_SECONDS

    def meet_workers(self) -> None:
        """Count the workers, and check those that are new."""
        with self._talking():
            workers = self._client.scheduler_info(n_workers=-1)["workers"]
            if self._check and (new := list(workers.keys() - self._checked)):
                self._vet(new, self._check)
        self._checked = set(workers)
        self.threads = sum(worker["nthreads"] for worker in workers.values())
        self.memory = min((worker["memory_limit"] or MEMORY_LIMIT for worker in workers.values()), default=self.memory)
        if workers:
            self._last_manned = time.monotonic()
        elif time.monotonic() - self._last_manned > self._wait_seconds:
            raise JobFailed(f"the cluster has had no workers for {self._wait_seconds:.0f} s")

    @contextmanager
    def reporting(self, report: Report) -> Iterator[None]:
        """Pass on the progress of stretches that run whole."""

        def receive(event: tuple[float, Any]) -> None:
            job, *progress = event[1]
            if job == self._context.store.job:
                report(*progress)

        self._client.subscribe_topic(_TOPIC, receive)
        try:
            yield
        finally:
            with suppress(Exception):  # the scheduler may be gone
                self._client.unsubscribe_topic(_TOPIC)
            for future in [*self._running, *self._anchors.values()]:
                future.release()

    def _vet(self, workers: list[str], check: Callable[[], None]) -> None:
        run = partial(self._client.run, workers=workers, on_error="return")
        for worker, found in run(importlib.metadata.version, "dynbg_batch").items():
            if isinstance(found, ImportError):
                raise JobFailed(f"the worker {worker} does not have dynbg_batch installed")
            if isinstance(found, str) and found != VERSION:
                raise JobFailed(f"the worker {worker} has dynbg_batch version {found}, and this job runs {VERSION}")
        for worker, error in run(check).items():
            if error and not isinstance(error, OSError):  # which would mean that it has left again
                raise JobFailed(f"the worker {worker} {cause(error)}")

    def _resume(self, active: _Active) -> bool:
        """Let a routine go as far as it can. Returns whether it has further to go."""
        self._current = active
        try:
            if active.error and not active.running:
                error, active.error = active.error, None
                self._waiting = {step: owner for step, owner in self._waiting.items() if owner is not active}
                active.awaited = active.routine.throw(error)
            while not active.error and (active.awaited is None or active.awaited.done):
                active.awaited = next(active.routine)
        except StopIteration:
            return False
        return True

    def _launch(self) -> None:
        for step, owner in list(self._waiting.items()):
            if len(self._running) >= self.threads:
                return
            if step.ready and not owner.error:
                with self._talking():
                    key = self._new_key(step.function.__name__.strip("_"))
                    future = self._client.submit(partial(step.function, *step.values), key=key, retries=1)
                self._running[future] = step, self._waiting.pop(step)
                owner.running += 1
                future.add_done_callback(self._finished.put)

    def _new_key(self, name: str) -> tuple[str, int]:
        """A scheduler remembers every group of tasks that it has seen, so all steps of a kind share one.

        It would start another whenever that fell empty, were it not for a member that stays.
        """
        group = f"{name}-{self._context.store.job}"
        if group not in self._anchors:
            self._anchors[group] = self._client.submit(int, key=(group, 0))
        return group, next(self._numbers)

    def _collect(self, future: Future) -> None:
        step, owner = self._running.pop(future)
        owner.running -= 1
        try:
            step.finish(future.result())
        except (Exception, FutureCancelledError) as error:
            self.meet_workers()  # in case it is the scheduler that failed
            owner.error = owner.error or error
        future.release()

    @contextmanager
    def _talking(self) -> Iterator[None]:
        lost = JobFailed("the connection to the Dask scheduler was lost")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except (OSError, FutureCancelledError) as error:
            raise lost from error


def _run_whole(context: Context, changes: list[Change]) -> dict[str, int]:
    """Returns the frames that were done of each stretch."""
    worker, frames, reported = get_worker(), {}, time.monotonic()

    def report(key: str, done: int, total: int) -> None:
        nonlocal reported
        frames[key] = done
        if time.monotonic() - reported > _TICK_SECONDS:
            reported = time.monotonic()
            worker.log_event(_TOPIC, (context.store.job, key, done, total))

    scratch = recycling(f"{context.local_scratch or worker.local_directory}/dynbg-{uuid.uuid4().hex}")
    try:
        run_whole(report, context, changes, scratch)
    finally:
        Folder(scratch.location).remove()
    return frames


@contextmanager
def connect(job: Job, client: Client | None, folder: str | None, start_method: str) -> Iterator[Client]:
    """The given client, one for the job's scheduler, or one for a cluster of our own that listens on loopback."""
    if client:
        yield client
        return
    with ExitStack() as stack:
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # the job says what went wrong, and more plainly
        try:
            client = Client(job.scheduler or _local_cluster(job, folder, start_method, stack), set_as_default=False)
        except OSError as error:
            raise JobFailed(f"no Dask scheduler answers at {job.scheduler or 'this machine'}") from error
        yield stack.enter_context(client)


def _local_cluster(job: Job, folder: str | None, start_method: str, stack: ExitStack) -> LocalCluster:
    chosen = {"temporary-directory": folder, "distributed.worker.multiprocessing-method": start_method}
    stack.enter_context(dask.config.set(_LOCAL_CONFIG | chosen))
    for name in WORKER_ENVIRONMENT.keys() - os.environ.keys():  # Dask sets them here, for the workers to inherit
        stack.callback(os.environ.pop, name, None)
    stack.enter_context(_main_hidden())
    with interrupts_deferred():
        cluster = LocalCluster(
            n_workers=job.workers or default_workers(),
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        )
        return stack.enter_context(cluster)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A spawned process runs its parent's script again, unless that is a package's __main__. Workers do not need it."""
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
