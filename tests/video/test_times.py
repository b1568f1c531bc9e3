from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import av
import pytest

from dynbg_batch.video.find import Source, find
from dynbg_batch.video.probe import probe
from dynbg_batch.video.times import compile_pattern, named_time, start_time
from dynbg_batch.video.write import write_video
from tests.video.footage import encode, pictures

OSLO = ZoneInfo("Europe/Oslo")
SIX = datetime(2026, 3, 1, 6, 5)


def start_of(path, modified=0.0, zone=OSLO):
    return start_time(Source(str(path), 1, modified), zone, None, lambda: probe(str(path)))


@pytest.mark.parametrize(
    "name",
    [
        "20260301_060500.mp4",
        "20260301060500.mp4",
        "cam1-20260301-060500-0001.mp4",
        "ch01_20260301060500_20260301061000.dav",
        "192.168.1.64_01_20260301060500000.mp4",
        "RecM01_20260301_060500_061000_6731030_4A7F2.mp4",
        "2026-03-01 06.05.00.mkv",
        "2026-03-01T06:05:00.mkv",
        "2026-03-01_06h05m00s.ts",
        "2026_0301_060500_001.MP4",
        "2026-03-01_06-05.mp4",
        "20260301_0605.mp4",
        "20260301/060500.mp4",
        "2026/03/01/cam2_06-05-00.mp4",
        "2026/03/01/06/05.mp4",
        "2026/03/01/06/0500.mp4",
        "2026-03-01/06/north/05.00.mp4",
        "2026-03-01/06-05.mp4",
        "2026-03-01/001/dav/06/06.05.00-06.10.00[R][0@0][0].dav",
        "backup-20270101_120000/20260301_060500.mp4",
        "20260301_060500",
    ],
)
def test_common_names_need_no_pattern(name):
    assert named_time(f"/data/{name}") == SIX


@pytest.mark.parametrize(
    "name",
    ["20260301T060500Z.mp4", "2026-03-01T07:05:00+01:00.mp4", "2026-03-01T01-05-00-0500.ts", "1772345100.mp4"],
)
def test_a_name_that_gives_its_zone_overrules_the_cameras(name):
    assert start_of(f"/data/{name}") == (SIX.replace(tzinfo=UTC), "name")


@pytest.mark.parametrize(
    "name",
    [
        "clip.mp4",
        "00000000123000000.mp4",
        "20260231_060000.mp4",
        "2026-03-01/clip.mp4",
        "2026-03-01/GOPR0123.MP4",
        "2026-03-01/GH010123.MP4",
        "export-20260301_060000/clip.mp4",
    ],
)
def test_other_numbers_are_no_times(name):
    assert named_time(f"/data/{name}") is None


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("%d.%m.%Y %H-%M", "cam 7 01.03.2026 06-05.avi"),
        ("%y%m%d%H%M%S", "a260301060500_260301061000.avi"),
        ("%Y/%j/*_%H%M", "2026/060/north_0605.avi"),
        ("%d%b%Y_%I%M%p", "01Mar2026_0605AM.avi"),
        ("%Y-%m/%Y%m%d[%H%M].avi", "2026-03/20260301[0605].avi"),
    ],
)
def test_a_pattern_reads_other_names(pattern, name):
    assert named_time(f"/data/{name}", pattern) == SIX
    assert named_time("/data/20260301_060500.mp4", "") is None


@pytest.mark.parametrize(("pattern", "cause"), [("%Y%m%d_%Q", "%Q is not"), ("%H%M%S", "a year")])
def test_a_bad_pattern_is_refused(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        compile_pattern(pattern)


def test_a_name_is_in_the_cameras_zone_and_opens_no_file():
    source = Source("/data/20260701_060000.mp4", 1, 0)
    assert start_time(source, OSLO, None, pytest.fail) == (datetime(2026, 7, 1, 4, tzinfo=UTC), "name")


@pytest.mark.parametrize(("closed", "hour"), [("00:35", 0), ("01:35", 1), ("23:00", 0)])
def test_the_repeated_hour_is_told_by_when_the_file_was_closed(closed, hour):
    modified = datetime.fromisoformat(f"2026-10-25T{closed}Z").timestamp()
    assert start_of("/data/20261025_023000.mp4", modified).time == datetime(2026, 10, 25, hour, 30, tzinfo=UTC)


def test_the_missing_hour_is_read_from_a_clock_not_yet_put_forward():
    assert start_of("/data/20260329_023000.mp4").time == datetime(2026, 3, 29, 1, 30, tzinfo=UTC)


def test_a_folder_of_images_starts_with_its_first(tmp_path):
    for name in ("20260301_060600.jpg", "20260301_060500.jpg"):
        (tmp_path / name).touch()
    assert start_time(find([tmp_path])[0], UTC, None, pytest.fail) == (SIX.replace(tzinfo=UTC), "name")


def test_metadata_comes_second(tmp_path):
    with av.open(write_video(tmp_path / "a.mp4", pictures()[:2])) as old, av.open(tmp_path / "b.mp4", "w") as new:
        new.metadata["creation_time"] = "2026-03-01T06:05:00Z"
        stream = new.add_stream_from_template(old.streams.video[0])
        packet = next(old.demux())
        packet.stream = stream
        new.mux(packet)
    assert start_of(tmp_path / "b.mp4") == (SIX.replace(tzinfo=UTC), "metadata")


@pytest.mark.parametrize("name", ["h264.mp4", "raw.h264"])
def test_the_modification_time_less_the_length_comes_last(name, tmp_path):
    [source] = find([encode(tmp_path, name)])
    closed = datetime.fromtimestamp(source.modified, UTC)
    assert start_of(source.path, source.modified) == (closed - timedelta(seconds=1.92), "modified")
