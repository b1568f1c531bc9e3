"""Real processes are killed and hindered. Running the job again must give the masks of an undisturbed run."""

import os
import random
import resource
import signal
import time

import numpy as np
import psutil
import pytest

from dynbg_batch import open_archive

SHORT_SEGMENTS = ("--set", "segment_frames=25")


@pytest.fixture
def job(start, long_clip, store):
    return lambda *more, **options: start("dynbg", "run", long_clip, "--out", store, *SHORT_SEGMENTS, *more, **options)


@pytest.fixture
def recovers(run, long_clip, store, masks, undisturbed, committed, tmp_path):
    """Checks what a reader sees now, that the next run does only the rest, and that nothing is left behind."""

    def recovers():
        before = committed(store)
        if before:
            np.testing.assert_array_equal(masks(store)["long.mp4"], undisturbed[:before])
        assert run(long_clip).frames == len(undisturbed) - before
        np.testing.assert_array_equal(masks(store)["long.mp4"], undisturbed)
        assert open_archive(store).videos["status"].tolist() == ["done"]
        litter = [*store.glob("jobs/*"), *store.glob("scratch/*"), *store.glob("checkpoints/*/*")]
        assert [*litter, *tmp_path.glob("temp/dynbg*")] == []

    return recovers


def test_the_job_is_killed_at_random_moments(job, store, committed, recovers, stuck_at):
    moments = random.Random(1)
    for kill, limit in (os.kill, 500), (os.killpg, 1000):
        before, process = committed(store), job(env=stuck_at(limit))
        process.until(lambda: committed(store) > before)  # noqa: B023
        time.sleep(moments.uniform(0, 0.2))
        kill(process.pid, signal.SIGKILL)
        process.finish()
        assert open_archive(store).videos["status"].tolist() == ["pending"]
    recovers()


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_the_job_is_interrupted(job, store, committed, recovers, stuck_at, tmp_path, send, number):
    process = job(env=stuck_at(1000))
    process.until(lambda: committed(store))
    send(process.pid, number)

    status, output = process.finish()
    assert status not in (0, 3)
    assert "Interrupted" in output and "Traceback" not in output
    assert not [*tmp_path.glob("temp/dynbg*"), *store.glob("jobs/*")]
    recovers()


def test_a_worker_is_killed(job, store, committed, recovers, stuck_at, tmp_path):
    process = job("--workers", 2, env=stuck_at(1000))
    process.until(lambda: committed(store))
    family = [driver := psutil.Process(process.pid), *driver.children(recursive=True)]
    assert {socket.laddr.ip for member in family for socket in member.net_connections()} == {"127.0.0.1"}
    next(child for child in family[1:] if child.net_connections()).kill()
    (tmp_path / "go on").touch()

    assert process.finish()[0] == 0
    recovers()


def test_the_disk_is_full(job, store, recovers, tmp_path):
    process = job("--workers", 1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))

    status, output = process.finish()
    assert status == 1
    assert "File too large" in output and "Traceback" not in output
    assert open_archive(store).videos["status"].tolist() == ["pending"]
    recovers()


def test_the_store_fails_now_and_then(job, recovers, on_workers, tmp_path):
    flaky = f"""
        import itertools, os
        calls, replace = itertools.count(1), os.replace
        def failing(source, target, **options):
            if ".zarr" in str(target) and next(calls) % 499 == 0:
                open({str(tmp_path / "failed")!r}, "w").close()
                raise OSError(5, "Input/output error")
            return replace(source, target, **options)
        os.replace = failing"""

    assert job(env=on_workers(flaky)).finish()[0] == 0
    assert (tmp_path / "failed").exists()
    recovers()


@pytest.mark.parametrize(("fault", "cause"), [("os.kill(os.getpid(), 9)", "crashed"), ("time.sleep(999)", "hung")])
def test_the_decoder_breaks_down_on_one_file(
    start, run, record, store, thirds, masks, on_workers, tmp_path, fault, cause
):
    for name, content in zip(["060000 good", "060014 bad", "060028 good"], thirds, strict=True):
        record(f"20260301_{name}.mp4", content)
    faulty = f"""
        import os, time
        from dynbg_batch.video import decode
        original = decode._decode
        def _decode(span, spoiled):
            if "bad" in os.path.basename(span.path):
                {fault}
            return original(span, spoiled)
        decode._decode = _decode"""
    options = "--camera", "pier", "--workers", 1, "--set", f"stall_seconds={5 if cause == 'hung' else 60}"

    status, output = start("dynbg", "run", record.folder, "--out", store, *options, env=on_workers(faulty)).finish()
    assert status == 3
    assert f"bad.mp4: the decoder {cause}" in output
    assert open_archive(store).videos["status"].tolist() == ["done", "failed", "done"]

    assert run(record.folder, camera="pier").exit_status == 0
    run(record.folder, tmp_path / "undisturbed.zarr", camera="pier")
    np.testing.assert_equal(masks(store), masks(tmp_path / "undisturbed.zarr"))


def test_two_jobs_share_a_store(job, run, long_clip, clip, store, committed, masks, undisturbed):
    process = job("--workers", 1, "--tile", 96)
    process.until(lambda: committed(store))

    assert run([long_clip, clip]).frames == 100
    assert process.finish()[0] == 0
    assert open_archive(store).videos["status"].tolist() == ["done", "done"]
    np.testing.assert_array_equal(masks(store)["long.mp4"], undisturbed)


def test_old_results_stay_until_a_killed_redo_is_finished(job, run, long_clip, store, masks, undisturbed, stuck_at):
    run(long_clip, sensitivity=0.9)
    old = masks(store)["long.mp4"]
    assert (old != undisturbed).any()
    process = job("--redo", env=stuck_at(1000))
    process.until(lambda: list(store.glob("videos/*/2/zarr.json")))
    os.killpg(process.pid, signal.SIGKILL)
    process.finish()
    np.testing.assert_array_equal(masks(store)["long.mp4"], old)

    run(long_clip, redo=True)
    np.testing.assert_array_equal(masks(store)["long.mp4"], undisturbed)
