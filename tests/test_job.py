from datetime import UTC, datetime
from pathlib import Path

import pytest

from dynbg_batch.job import JobError, make_job, parse_assignments

JOB = """
out = "results.zarr"
timezone = "Europe/Oslo"
sensitivity = 0.4

[cameras.north]
sources = ["video/north", "s3://harbour/north/"]
sensitivity = 0.7
regions = [{ name = "road", kind = "ignore", image = "road.png" }]

[cameras."kai ø"]
sources = "video/quay"
timezone = "America/New_York"
"""


@pytest.fixture
def job_file(tmp_path):
    (tmp_path / "job.toml").write_text(JOB, encoding="utf-8")
    return tmp_path / "job.toml"


def test_options_reach_the_job_the_camera_and_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = make_job([Path("a.mp4"), "-b.mp4"], out="x.zarr", camera="pier", scale=2, model="silk", tile=100, since=None)
    [camera] = job.cameras
    assert (job.out, job.tile) == (str(tmp_path / "x.zarr"), 128)
    assert camera.sources == (str(tmp_path / "a.mp4"), str(tmp_path / "-b.mp4"))
    assert (camera.name, camera.scale, camera.settings.model) == ("pier", 2, "silk")


def test_a_files_paths_are_relative_to_it(job_file, tmp_path):
    job = make_job(job_file)
    north, quay = job.cameras
    assert job.out == str(tmp_path / "results.zarr")
    assert north.sources == (str(tmp_path / "video/north"), "s3://harbour/north")
    assert north.settings.regions[0].image == str(tmp_path / "road.png")
    assert (quay.name, quay.sources) == ("kai ø", (str(tmp_path / "video/quay"),))


def test_a_camera_overrides_the_top_and_options_override_both(job_file):
    def sensitivities(**options):
        return [camera.settings.sensitivity for camera in make_job(job_file, **options).cameras]

    assert sensitivities() == [0.7, 0.4]
    assert sensitivities(sensitivity=0.1) == [0.1, 0.1]
    assert sensitivities(**parse_assignments(["cameras.north.sensitivity = 0.2"])) == [0.2, 0.4]
    assert sensitivities(camera="north") == [0.7]


def test_a_period_is_read_in_each_cameras_zone(job_file):
    north, quay = make_job(job_file, since="2026-07-01", until="2026-07-02T12:00Z").cameras
    assert (north.since, quay.since) == (datetime(2026, 6, 30, 22, tzinfo=UTC), datetime(2026, 7, 1, 4, tzinfo=UTC))
    assert north.until == quay.until == datetime(2026, 7, 2, 12, tzinfo=UTC)


def test_a_file_saved_on_windows_is_the_same_job(job_file):
    plain = make_job(job_file)
    job_file.write_text(JOB, encoding="utf-8-sig", newline="\r\n")
    assert make_job(job_file) == plain


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("sensitivity = 0.7", "sensitivty = 0.7", "cameras.north.sensitivty: .*did you mean 'sensitivity'"),
        ("sensitivity = 0.4", "sensitivity = 4", r"job.toml: sensitivity: should be less than or equal to 1, not 4$"),
        ("sensitivity = 0.7", "model = 'slik'", "cameras.north.model: .*did you mean 'silk'"),
        ("sensitivity = 0.7", "workers = 2", "cameras.north.workers: .*whole job"),
        ("sensitivity = 0.7", "scale = 1.5", "cameras.north.scale: .*not 1.5"),
        ("kind", "knid", r"cameras.north.regions\[1\].knid: .*did you mean 'regions.kind'"),
        ("Europe/Oslo", "Europe/Olso", "timezone: .*did you mean 'Europe/Oslo'"),
        ("timezone = ", "time_zone = ", "time_zone: .*did you mean 'timezone'"),
        ('sources = "', 'source = "', "cameras.kai ø.source: .*did you mean 'sources'"),
        ("out = ", "output = ", "output: .*did you mean 'out'"),
        ("[cameras.north]", "[camera.north]", r"\[cameras.NAME\]"),
        ("sensitivity = 0.4", "since = 'March'", "since: 'March' is not a time"),
        ("sensitivity = 0.4", "time_pattern = '%Y%m%e'", "time_pattern: %e is not"),
        ("video/north", "C:\\video", "line 7.*single quotes"),
        ("s3://", "http://", r"cameras.north.sources\[2\]: .*s3://"),
    ],
)
def test_a_mistake_gets_its_key_its_cause_and_the_nearest_name(right, wrong, message, job_file):
    job_file.write_text(JOB.replace(right, wrong), encoding="utf-8")
    with pytest.raises(JobError, match=message):
        make_job(job_file)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": None}, "^out: name the store"),
        ({"workers": 0}, "^workers: should be greater"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "^since must be earlier"),
        ({"preset": "paper"}, "needs the model"),
        ({"scheduler": "host"}, "^scheduler: .*tcp://host:8786"),
        ({"camera": ""}, "^camera: "),
        ({"cameras.north.scale": 2}, "no camera 'north'"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(JobError, match=message):
        make_job("a.mp4", **{"out": "x.zarr"} | options)


def test_credentials_in_an_address_are_refused_and_not_repeated():
    with pytest.raises(JobError, match="environment") as refusal:
        make_job("s3://key:hunter2@bucket/a.mp4", out="x.zarr")
    assert "hunter2" not in str(refusal.value)


def test_assignments_are_toml_or_plain_text():
    given = ["a=1", "b = true", "c=Europe/Oslo", "d=[{polygon=[[0,0]]}]", "e=x=y"]
    assert parse_assignments(given) == {"a": 1, "b": True, "c": "Europe/Oslo", "d": [{"polygon": [[0, 0]]}], "e": "x=y"}
    with pytest.raises(JobError, match="NAME=VALUE"):
        parse_assignments(["sensitivity"])
