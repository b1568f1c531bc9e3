import io
import itertools
import os
import socket
from contextlib import suppress

import av
import numpy as np
import pytest
from PIL import Image

from dynbg_batch.video.decode import ends_mid_frame
from dynbg_batch.video.files import VideoError
from dynbg_batch.video.packets import CUT_SHORT
from dynbg_batch.video.probe import probe
from dynbg_batch.video.scan import scan
from dynbg_batch.video.timeline import timeline
from dynbg_batch.video.write import write_video
from tests.video.footage import COUNT, encode, overwrite, packet_places, pictures, read, remux


def assert_wrong_frames_are_flagged(result, clean):
    wrong = (result.luma != clean.luma[np.rint(result.seconds * 25).astype(int)]).any(axis=(1, 2))
    assert not (wrong & ~result.damaged).any()


@pytest.mark.parametrize(
    "name",
    ["h264.mkv", "h264.ts", "h264.flv", "hevc.ts", "index-first.mp4", "fragments.mp4", "full-range.avi", "vp9.webm"],
)
def test_a_file_that_is_cut_short_keeps_its_frames(name, tmp_path):
    path = encode(tmp_path, name)
    clean, (position, size) = read(path), packet_places(path)[30]
    os.truncate(path, position + size // 2 + 1)
    result = read(path, 5)
    assert result.problem == CUT_SHORT
    assert 30 <= len(result.luma) <= 31
    assert not result.damaged[:24].any()
    assert_wrong_frames_are_flagged(result, clean)


@pytest.mark.parametrize(("name", "header"), [("index-first.mp4", 0), ("full-range.avi", 8)])
def test_a_header_shows_a_cut_between_packets(name, header, tmp_path):
    path = encode(tmp_path, name)
    os.truncate(path, packet_places(path)[24][0] - header)
    result = read(path)
    assert (result.problem, len(result.luma), result.damaged.any()) == (CUT_SHORT, 24, False)


@pytest.mark.parametrize("name", ["h264.ts", "raw.h264", "interlaced.mpg"])
def test_a_stream_that_is_being_written_ends_mid_frame(name, tmp_path):
    path = encode(tmp_path, name)
    assert not ends_mid_frame(scan(str(path)))
    os.truncate(path, 188 * 12)
    assert ends_mid_frame(scan(str(path)))


@pytest.mark.parametrize("packet", [0, 1])
@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "hevc.mp4", "open-groups.mp4", "mpeg4.avi"])
def test_a_bad_packet_spoils_frames_up_to_the_next_keyframe(name, packet, tmp_path):
    path = encode(tmp_path, name)
    clean, (position, size) = read(path), packet_places(path)[scan(str(path)).spans(1)[1].packets.min() + packet]
    overwrite(path, position + size // 3, bytes(size // 3))
    result = read(path)
    assert result.problem
    assert len(result.luma) >= COUNT - 1
    assert 0.32 <= result.seconds[result.damaged].min() <= result.seconds[result.damaged].max() < 0.96
    assert_wrong_frames_are_flagged(result, clean)
    in_parts = read(path, 1)
    np.testing.assert_array_equal(in_parts.damaged, result.damaged)
    np.testing.assert_array_equal(in_parts.luma[~result.damaged], result.luma[~result.damaged])


@pytest.mark.parametrize("lost", [12, 13])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_frame_that_a_recorder_lost_spoils_those_that_lean_on_it(suffix, lost, tmp_path):
    source = encode(tmp_path, "h264.mp4")
    path = remux(source, tmp_path / f"lost.{suffix}", lambda number, packet: None if number == lost else packet)
    result = read(path)
    assert result.problem
    assert {*range(8), *range(24, COUNT)} <= set(np.rint(result.seconds[~result.damaged] * 25))
    clean = read(source).luma  # without its keyframe a group's frames come out of order, so times cannot be matched
    assert all((clean == frame).all(axis=(1, 2)).any() for frame in result.luma[~result.damaged])
    np.testing.assert_array_equal(read(path, 1).damaged, result.damaged)


def test_a_zeroed_first_keyframe_is_no_clean_start(tmp_path):
    path = encode(tmp_path, "h264.mp4")
    overwrite(path, packet_places(path)[0][0], bytes(1500))
    result = read(path)
    assert (len(result.luma), result.problem) == (COUNT - 12, "its first frames cannot be decoded")


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "h264.flv", "raw.h264", "interlaced.mpg"])
def test_random_damage_gives_frames_or_a_cause(name, tmp_path):
    path, random = encode(tmp_path, name), np.random.default_rng(0)
    data, survived = path.read_bytes(), 0
    for _ in range(12):
        path.write_bytes(data)
        for offset in random.integers(len(data), size=4):
            overwrite(path, offset, random.bytes(200))
        try:
            result = read(path, 10)
        except VideoError:
            continue
        survived += 1
        assert len(result.luma) == len(result.seconds) == len(result.damaged)
        assert (np.diff(result.seconds) > 0).all()
    assert survived >= 4


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_a_bad_image_is_left_out(suffix, tmp_path):
    for index in range(4):
        Image.fromarray(pictures()[index]).save(tmp_path / f"{index}.{suffix}")
    os.truncate(tmp_path / f"2.{suffix}", 1500)
    result = read(tmp_path)
    assert result.seconds.tolist() == [0, 0.04, 0.12]
    assert "0.08 s" in result.problem


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"some words\n" * 99, "not a video"), (bytes(9999), "not a")]
)
def test_what_is_no_video_is_refused_with_the_cause(content, cause, tmp_path):
    (tmp_path / "file.mp4").write_bytes(content)
    with pytest.raises(VideoError, match=cause):
        scan(str(tmp_path / "file.mp4"))


def test_an_unfinished_recording_is_refused_with_the_cause(tmp_path):
    path = encode(tmp_path, "h264.mp4")
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(VideoError, match="cut short"):
        probe(str(path))


def test_sound_alone_is_refused(tmp_path):
    with av.open(tmp_path / "sound.mkv", "w") as container:
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 320), np.int16), layout="mono")
        silence.rate = 8000
        container.mux(container.add_stream("pcm_s16le", 8000, layout="mono").encode(silence))
    with pytest.raises(VideoError, match="no video stream"):
        probe(str(tmp_path / "sound.mkv"))


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts"])
def test_a_failed_read_is_never_blamed_on_the_file(name, tmp_path, monkeypatch):
    class Flaky(io.FileIO):
        def read(self, count=-1):
            if next(reads) == failing:
                raise TimeoutError
            return super().read(min(count, 8192))

    path = encode(tmp_path, name)
    clean = read(path)
    monkeypatch.setattr("dynbg_batch.video.container.open_file", Flaky)
    reads, failing = itertools.count(), -1
    read(path, 24)
    for failing in range(next(reads)):  # noqa: B007
        reads = itertools.count()
        with suppress(TimeoutError):
            result = read(path, 24)
            assert (result.problem, len(result.luma)) == ("", len(clean.luma))


def test_a_missing_file_is_a_passing_failure(tmp_path):
    with pytest.raises(FileNotFoundError):
        scan(str(tmp_path / "gone.mp4"))


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8", "list.ts"])
def test_a_file_cannot_lead_the_decoder_to_another(name, tmp_path, monkeypatch):
    other = encode(tmp_path, "h264.ts")
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for content in (f"ffconcat version 1.0\nfile {other.name}\n", playlist.format(other), playlist.format(url)):
            (tmp_path / name).write_text(content)
            with pytest.raises(VideoError, match="not a"):
                scan(str(tmp_path / name))
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(("name", "codec", "layout"), [("a.avi", "mjpeg", "yuvj420p"), ("a.h264", "libx264", "gray")])
def test_frames_beyond_8k_are_refused(name, codec, layout, tmp_path):
    options = {"preset": "ultrafast", "threads": "1"} if codec == "libx264" else None
    path = write_video(tmp_path / name, [np.zeros((4800, 8400), np.uint8)], 25, codec, layout, options)
    with pytest.raises(VideoError, match=r"x 4800 pixels.*8K"):
        probe(str(path))


def test_images_beyond_8k_are_refused(tmp_path):
    Image.new("1", (8400, 4800)).save(tmp_path / "1.png")
    with pytest.raises(VideoError, match="8K"):
        probe(str(tmp_path))


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([5, 6, 7, 0, 1, 2], [0, 1, 2, 3, 4, 5]),  # a clock that starts again
        ([0, 1, 1, 3, 4, 5], [0, 1, 1.0001, 3, 4, 5]),
        ([0, 1, np.nan, 2, 3, np.nan], [0, 1, 1.5, 2, 3, 4]),
        ([0, 1, 9999, *range(3, 50)], range(50)),
    ],
)
def test_times_advance_whatever_the_stamps_say(stamps, expected):
    stamps = np.array(stamps, float)
    seconds, _ = timeline(stamps, stamps, np.array([0, 3]), 1, reorders=False)
    np.testing.assert_allclose(seconds - seconds[0], expected)
