import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import dynbg_batch
from dynbg_batch.video.scenes import Boat, Scene


@pytest.fixture
def store(tmp_path):
    return tmp_path / "out.zarr"


@pytest.fixture
def run(client, store):
    def run(inputs, out=store, **options):
        return dynbg_batch.run(inputs, out, client=client, progress=False, **options)

    return run


@pytest.fixture(scope="package")
def long_scene():
    """Several times what the detector looks ahead."""
    boats = tuple(Boat(enters=start, leaves=start + 120, length=0.3) for start in (200, 550, 900))
    return Scene(frames=1050, shape=(64, 96), boats=boats)


@pytest.fixture(scope="package")
def long_clip(long_scene, tmp_path_factory):
    return long_scene.write(tmp_path_factory.mktemp("long") / "long.mp4", options={"g": "25"})


@pytest.fixture(scope="package")
def thirds(long_scene, tmp_path_factory):
    """The bytes of the long scene as three files of 14 seconds."""
    folder, options = tmp_path_factory.mktemp("thirds"), {"g": "25"}
    return [long_scene.write(folder / f"{n}.mp4", n, n + 350, options=options).read_bytes() for n in (0, 350, 700)]


@pytest.fixture
def record(tmp_path):
    """Puts a file in the camera's folder, as a recorder did some seconds ago."""

    def record(name, content, age=86400):
        path = record.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (time.time() - age,) * 2)
        return path

    record.folder = tmp_path / "pier"
    return record


@pytest.fixture(scope="package")
def masks():
    """The finished masks in a store, by file name."""

    def masks(store):
        archive = dynbg_batch.open_archive(store)
        paths = archive.videos.query("frames > 0")["path"]
        return {Path(path).name: archive.video(video)["mask"].to_numpy() for video, path in paths.items()}

    return masks


@pytest.fixture(scope="package")
def undisturbed(client, long_clip, masks, tmp_path_factory):
    """The long clip's masks from an ordinary run."""
    store = tmp_path_factory.mktemp("undisturbed") / "out.zarr"
    dynbg_batch.run(long_clip, store, client=client, progress=False)
    found = masks(store)["long.mp4"]
    assert np.count_nonzero(found.any(axis=(1, 2))) > 100
    return found


class Process(subprocess.Popen):
    """An installed command, in a process group of its own, that remembers its descendants."""

    def __init__(self, program, *arguments, log, env=(), **options):
        self.log, self.family = log, set()
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        # Tests that a shell started in the background ignore Ctrl-C, and their children would inherit that.
        options.setdefault("preexec_fn", lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        with log.open("w") as output:
            environment = os.environ | dict(env)
            super().__init__(command, stdout=output, stderr=output, env=environment, start_new_session=True, **options)

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, self.log.read_text()
            with suppress(psutil.Error):
                self.family |= set(psutil.Process(self.pid).children(recursive=True))
            time.sleep(0.03)
        return found

    def finish(self):
        """Its exit status and output, once it and all that it started have ended."""
        self.until(lambda: self.poll() is not None)
        self.until(lambda: not any(map(_lives, self.family)), seconds=15)
        return self.returncode, self.log.read_text()


def _lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def start(tmp_path):
    """Starts `dynbg` or `dask`. Their temporary folder is tmp_path/"temp"."""
    started = []
    (tmp_path / "temp").mkdir()

    def start(*command, env=(), **options):
        environment = {"TMPDIR": str(tmp_path / "temp"), **dict(env)}
        started.append(Process(*command, log=tmp_path / f"{len(started)}.log", env=environment, **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture(scope="package")
def on_workers():
    """The environment in which each worker runs some code as it starts."""
    return lambda code: {"DASK_DISTRIBUTED__WORKER__PRELOAD": repr([f"def dask_setup(worker):\n{code}"])}


@pytest.fixture
def stuck_at(on_workers, tmp_path):
    """Keeps a job from finishing before a slow test can strike: it commits no more frames until "go on" exists."""
    return lambda limit: on_workers(f"""
        import os, time
        from dynbg_batch.pipeline import commit
        original = commit._commit
        def _commit(work, written, rows, *rest):
            while rows > {limit} and not os.path.exists({str(tmp_path / "go on")!r}):
                time.sleep(0.1)
            original(work, written, rows, *rest)
        commit._commit = _commit""")


@pytest.fixture(scope="package")
def committed():
    """How many frames a reader of a store sees."""

    def committed(store):
        with suppress(ValueError):  # there is no store yet
            return int(dynbg_batch.open_archive(store).videos["frames"].sum())
        return 0

    return committed
