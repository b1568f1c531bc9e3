"""The recipes in cluster/, with real processes on loopback."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, Security

from dynbg_batch import open_archive
from dynbg_batch.analysis.evaluation import compare

RECIPES = Path(__file__).parents[1] / "cluster"
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
LOOPBACK = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))


def assert_found_the_boat(store, scene):
    archive = open_archive(store)
    assert compare(archive.video(archive.videos.index[0])["mask"].values, scene.truths()).f_measure > 0.7


@pytest.fixture
def start(tmp_path):
    """Starts processes, which are stopped after the test."""
    processes = []
    yield lambda *command: processes.append(subprocess.Popen(command, env=ENVIRONMENT, cwd=tmp_path))
    for process in reversed(processes):
        process.terminate()
        process.wait(30)


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_a_job_runs_on_hosts_that_speak_tls_and_a_stranger_is_refused(start, clip, scene, tmp_path):
    ours, theirs, announcement = tmp_path / "ours", tmp_path / "theirs", tmp_path / "scheduler.json"
    for folder in (ours, theirs):
        subprocess.run([RECIPES / "make-certificates.sh", folder], check=True, capture_output=True)
    assert (ours / "member.key").stat().st_mode & 0o077 == 0

    start(RECIPES / "scheduler.sh", ours, "127.0.0.1", "--port", "0", "--scheduler-file", announcement)
    deadline = time.monotonic() + 120
    while not (announcement.exists() and announcement.read_text().endswith("}")) and time.monotonic() < deadline:
        time.sleep(0.1)
    address = json.loads(announcement.read_text())["address"]
    assert address.startswith("tls://127.0.0.1:")
    start(RECIPES / "worker.sh", ours, address, "--host", "127.0.0.1", "--nworkers", "2")

    command = [RECIPES / "tls.sh", ours, "dynbg", "run", clip, "--out", tmp_path / "x.zarr", "--scheduler", address]
    subprocess.run(command, env=ENVIRONMENT, check=True, timeout=300)
    assert_found_the_boat(tmp_path / "x.zarr", scene)

    stranger = Security(
        tls_ca_file=str(ours / "authority.pem"),
        tls_client_cert=str(theirs / "member.pem"),
        tls_client_key=str(theirs / "member.key"),
    )
    with pytest.raises(OSError, match=r"SSL|TLS|Timed out"):
        Client(address, security=stranger, timeout=1)


@pytest.fixture
def slurm_recipe(clip, tmp_path):
    (tmp_path / "job.toml").write_text(f"out = 'x.zarr'\nsources = ['{clip}']")
    command = [sys.executable, RECIPES / "slurm.py", "job.toml", "--interface", LOOPBACK, "--memory", "3GB"]
    options = {"cwd": tmp_path, "check": True, "stdout": subprocess.PIPE, "text": True, "timeout": 600}
    return lambda *arguments: subprocess.run([*command, *arguments], **options).stdout


def test_the_slurm_script_asks_for_one_encrypted_worker_a_core(slurm_recipe):
    script = slurm_recipe("--cores", "3", "--partition", "night", "--show")
    for part in (
        "--cpus-per-task=3",
        "-p night",
        "--nworkers 3",
        "--nthreads 1",
        "--nanny",
        "tls://127.0.0.1",
        "--tls-key",
    ):
        assert part in script


@pytest.mark.skipif(not os.environ.get("DYNBG_TEST_SLURM"), reason="DYNBG_TEST_SLURM=1 submits to this machine's Slurm")
def test_a_job_runs_on_slurm(slurm_recipe, scene, tmp_path):
    slurm_recipe("--jobs", "2", "--cores", "1", "--minutes", "10")
    assert_found_the_boat(tmp_path / "x.zarr", scene)
