"""Schedulers and workers that were started apart from the job."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import dynbg_batch
from dynbg_batch import JobFailed, open_archive

LOOPBACK = "--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"


@pytest.fixture
def scheduler(start, tmp_path):
    file = tmp_path / "scheduler.json"
    process = start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file)
    process.until(lambda: file.exists() and file.read_text().endswith("}"))
    process.address = json.loads(file.read_text())["address"]
    return process


@pytest.fixture
def worker(start, scheduler):
    def worker(**options):
        process = start("dask", "worker", scheduler.address, *LOOPBACK, "--nthreads", 1, "--no-nanny", **options)
        process.until(lambda: "Registered to" in process.log.read_text())
        return process

    return worker


def test_workers_join_and_leave(scheduler, worker, long_clip, store, masks, undisturbed, committed, stuck_at):
    with ThreadPoolExecutor(1) as pool:
        options = {"scheduler": scheduler.address, "tile": 64, "segment_frames": 25, "worker_wait_seconds": 60}
        job = pool.submit(dynbg_batch.run, long_clip, store, **options)
        first = worker(env=stuck_at(1000))
        first.until(lambda: committed(store))
        first.kill()
        assert not job.done()
        worker(), worker()
        assert job.result(120).exit_status == 0

    np.testing.assert_array_equal(masks(store)["long.mp4"], undisturbed)
    assert not list(store.glob("scratch/*"))


def test_the_scheduler_is_lost(
    scheduler, worker, start, run, long_clip, store, masks, undisturbed, committed, stuck_at
):
    worker(env=stuck_at(1000))
    options = "--scheduler", scheduler.address, "--tile", 96, "--set", "segment_frames=25"
    job = start(
        "dynbg", "run", long_clip, "--out", store, *options, env={"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
    )
    job.until(lambda: committed(store))
    os.kill(scheduler.pid, signal.SIGKILL)

    status, output = job.finish()
    assert status == 1
    assert "scheduler was lost" in output and "Traceback" not in output
    assert 0 < run(long_clip).frames < len(undisturbed)
    np.testing.assert_array_equal(masks(store)["long.mp4"], undisturbed)
    assert not list(store.glob("scratch/*"))


def test_a_worker_of_another_version_is_refused(scheduler, worker, clip, store, tmp_path):
    (other := tmp_path / "other" / "dynbg_batch-9.9.dist-info").mkdir(parents=True)
    (other / "METADATA").write_text("Name: dynbg_batch\nVersion: 9.9\n")
    worker(env={"PYTHONPATH": str(other.parent)})

    with pytest.raises(JobFailed, match=r"version 9\.9"):
        dynbg_batch.run(clip, store, scheduler=scheduler.address)
    assert open_archive(store).videos.empty


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs /proc")  # noqa: PTH110
@pytest.mark.parametrize("place", ["source", "store", "scratch"])
def test_what_a_worker_cannot_reach_is_named(run, record, clip, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    paths = {"source": record("a.mp4", clip.read_bytes()), "store": tmp_path / "out", "scratch": tmp_path / "scratch"}
    paths[place] = f"/proc/self/cwd/{paths[place].relative_to(tmp_path)}"  # it differs from one process to another

    with pytest.raises(JobFailed, match=f"cannot reach the {place} /proc"):
        run(paths["source"], paths["store"], scratch=paths["scratch"])
