import logging
import os
import subprocess
import sys
import uuid
from http.client import HTTPConnection
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from dynbg_batch.video.scenes import Boat, Scene


@pytest.fixture(scope="session")
def scene():
    """Four seconds of water, which one boat crosses."""
    return Scene(frames=100, shape=(96, 128), boats=(Boat(enters=40, leaves=90, length=0.3),))


@pytest.fixture(scope="session")
def clip(scene, tmp_path_factory):
    """The scene as a file that tests share, and so must not change."""
    return scene.write(tmp_path_factory.mktemp("clip") / "harbour.mp4", options={"g": "25"})


@pytest.fixture(scope="session")
def shared():
    """Real footage, which may not be redistributed and so is kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("there is no real footage in ../shared")
    return folder


@pytest.fixture(scope="session")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="session")
def dynbg():
    """Runs the installed command."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("dynbg"), *map(str, arguments)]
        return subprocess.run(command, **{"capture_output": True, "text": True, "timeout": 300, **options})

    return run


@pytest.fixture(scope="session")
def s3_environment():
    """The variables that lead to an S3 server on loopback. With keys given, no client looks for instance metadata."""
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "AKIATESTKEYID",
        "AWS_SECRET_ACCESS_KEY": "test-secret-key",
        "AWS_REGION": "us-east-1",
    }
    server.stop()


@pytest.fixture
def bucket(s3_environment, monkeypatch):
    """The address of an empty bucket, which this process and those that it starts can reach."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_environment.items():
        monkeypatch.setenv(name, value)
    name = uuid.uuid4().hex
    server = HTTPConnection(s3_environment["AWS_ENDPOINT_URL"].removeprefix("http://"))
    server.request("PUT", f"/{name}")
    assert server.getresponse().status == 200
    server.close()
    return f"s3://{name}"
