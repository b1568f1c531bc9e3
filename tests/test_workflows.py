"""The recipes in workflows/, checked by their own programs and run as those would run them."""

import configparser
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dynbg_batch import open_archive
from dynbg_batch.job import Camera, Job
from dynbg_batch.video.find import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from dynbg_batch.video.scenes import harbour

ROOT = Path(__file__).parents[1]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def site(tmp_path):
    """The recipes, pointed at this installation and at a folder of their own."""
    for recipe in (ROOT / "workflows").iterdir():
        text = recipe.read_text().replace("/opt/dynbg/bin", str(Path(sys.executable).parent))
        (tmp_path / recipe.name).write_text(text.replace("/srv/dynbg", str(tmp_path)))
    return tmp_path


def test_the_job_file_runs_from_cron_and_from_the_service(site):
    def cron():
        command = (site / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
        assert "%" not in command  # cron would end the line there
        bare = {"PATH": "/usr/bin:/bin", "HOME": str(Path.home())}
        bare |= {name: value for name, value in os.environ.items() if "_CACHE_" in name}  # or it would compile afresh
        return subprocess.run(["/bin/sh", "-c", command], env=bare, cwd="/", capture_output=True, text=True).stdout

    scene = harbour(30, (180, 320))
    scene.write(site / "recordings/entrance/20260301_060000.mp4")
    scene.write(site / "recordings/quay/quay 01.03.2026 06-00.mp4")
    assert cron() == "", (site / "nightly.log").read_text()
    videos = open_archive(site / "results.zarr").videos
    assert sorted(videos.camera) == ["entrance", "quay"]
    assert {f"{start:%F %R}" for start in videos.start} == {"2026-03-01 05:00"}

    (site / "recordings/entrance/20260301_050000.mp4").touch()
    service = configparser.ConfigParser(interpolation=None)
    service.read(site / "dynbg.service")
    result = subprocess.run(service["Service"]["ExecStart"].split(), cwd="/", capture_output=True)
    assert result.returncode == service.getint("Service", "SuccessExitStatus")

    (site / "job.toml").unlink()
    assert "status 2" in cron()


@needs("systemd-analyze")
def test_systemd_accepts_the_units(site):
    units = [site / "dynbg.service", site / "dynbg.timer"]
    result = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "dynbg" not in result.stderr  # an unknown key is only a warning


@needs("crontab")
def test_cron_accepts_the_line():
    if "dry run" not in subprocess.run(["crontab", "-h"], capture_output=True, text=True).stderr:
        pytest.skip("this crontab cannot check a file without installing it")
    subprocess.run(["crontab", "-n", ROOT / "workflows/crontab"], check=True, capture_output=True)


def test_the_docs_list_every_option_and_suffix():
    options = {*Job.model_fields, *Camera.model_fields} - {"cameras", "name", "settings"}
    assert {name for name in options if f"`{name}`" not in (ROOT / "docs/jobs.md").read_text()} == set()
    words = {word.strip(",()") for word in (ROOT / "docs/video.md").read_text().split()}
    assert words >= VIDEO_SUFFIXES | IMAGE_SUFFIXES
