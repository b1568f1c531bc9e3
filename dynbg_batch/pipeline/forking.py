"""Starts local workers as forks of one process that has made their imports, which saves each of them two seconds."""

import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import forkserver, resource_tracker

WORKER_ENVIRONMENT = {
    # Dask would have malloc return memory at once, and touching it afresh costs as much as modelling it.
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_ARENA_MAX": "1",
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
}

_LONGEST_TEMPORARY_FOLDER = 70  # the server's socket lies 32 characters below it, and a socket's path is short


def start_fork_server() -> str:
    """Returns at once, with the start method for the workers.

    The server keeps the present environment for as long as this process lives, so it suits a process that runs one job.
    """
    if sys.platform != "linux" or len(os.fsencode(tempfile.gettempdir())) > _LONGEST_TEMPORARY_FOLDER:
        return "spawn"
    os.environ.update(WORKER_ENVIRONMENT | dict(os.environ))
    os.environ["PYTHONSAFEPATH"] = "1"  # or a file in the working folder could pass for a module
    multiprocessing.set_forkserver_preload(["dynbg_batch.pipeline.preload"])
    with interrupts_deferred():
        forkserver.ensure_running()
    return "forkserver"


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Threads and processes that start meanwhile never see Ctrl-C, so that the driver can stop them in good order."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
