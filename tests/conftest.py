import subprocess
import sys
from pathlib import Path

import pytest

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
def dynbg():
    """Runs the installed command."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("dynbg"), *map(str, arguments)]
        return subprocess.run(command, **{"capture_output": True, "text": True, "timeout": 300, **options})

    return run
