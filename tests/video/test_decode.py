import struct

import av
import imageio.v3 as imageio
import numpy as np
import pytest
from PIL import Image

from dynbg_batch.models.data import Frames
from dynbg_batch.models.shrink import shrink
from dynbg_batch.video.container import Video
from dynbg_batch.video.convert import to_rgb
from dynbg_batch.video.decode import Decoding, read_pictures
from dynbg_batch.video.probe import analysed_shape, probe
from dynbg_batch.video.scan import scan
from dynbg_batch.video.write import write_video
from tests.video.footage import COUNT, ENCODINGS, KEYFRAMES, encode, luma_of, pictures, read, remux

STEADY = np.arange(COUNT) / 25


def assert_same(one, other):
    for first, second in zip(one, other, strict=True):
        np.testing.assert_array_equal(first, second)


def error(luma, rgb):
    """The mean error of the worst frame. Neighbouring frames of the footage differ by over 4."""
    return np.abs(luma - luma_of(rgb)).mean(axis=(1, 2)).max()


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_its_frames_however_it_is_cut(name, tmp_path):
    path = encode(tmp_path, name)
    whole = read(path)
    assert error(whole.luma, pictures()) < 3.5
    np.testing.assert_allclose(whole.seconds, STEADY, atol=1e-3)
    assert (whole.problem, whole.damaged.any()) == ("", False)
    assert len(scan(str(path)).spans(1)) >= 3
    for frames in (1, 20):
        assert_same(read(path, frames), whole)


@pytest.mark.parametrize(
    "name", ["h264.mp4", "fragments.mp4", "h264.mkv", "no-index.mkv", "h264.ts", "h264.flv", "hevc.ts", "mpeg4.avi"]
)
def test_a_late_span_reads_little_of_what_precedes_it(name, tmp_path, monkeypatch):
    span = scan(str(encode(tmp_path, name))).spans(1)[-1]
    seen, packets = [], Video.packets
    monkeypatch.setattr(Video, "packets", lambda video: (seen.append(packet) or packet for packet in packets(video)))
    assert sum(len(batch.luma) for batch in Decoding(span, (96, 128)).batches(8)) == span.frames
    assert len(seen) <= span.frames + 16


def test_a_file_with_one_keyframe_is_still_cut(tmp_path):
    ramp = (np.full((16, 16), index % 200, np.uint8) for index in range(1100))
    path = write_video(tmp_path / "long.mp4", ramp, options={"g": "5000", "sc_threshold": "0"})
    assert len(scan(str(path)).spans(100)) == 3
    assert_same(read(path, 100), read(path))


@pytest.mark.parametrize("name", ["h264.mp4", "open-groups.ts", "b-frames.avi", "open-groups.h264"])
def test_a_period_is_read_as_pictures(name, tmp_path):
    path = str(encode(tmp_path, name))
    times, shown = zip(*read_pictures(path, 0.6, 1.2), strict=True)
    np.testing.assert_allclose(times, STEADY[15:31])
    assert error(luma_of(shown), pictures()[15:31]) < 3.5
    assert list(read_pictures(path, 5, 6)) == []


@pytest.mark.parametrize("name", ["h264.mp4", "h264.ts", "h264.flv", "raw.h264", "b-frames.avi", "interlaced.mpg"])
def test_one_frame_is_a_video(name, tmp_path):
    whole = read(write_video(tmp_path / name, pictures()[:1], **ENCODINGS[name]))
    assert (len(whole.luma), whole.seconds.tolist(), whole.problem) == (1, [0], "")


@pytest.mark.parametrize("name", ["raw.h264", "h264.ts", "interlaced.mpg", "h264.mkv"])
@pytest.mark.parametrize("suffix", [".dav", ".mp4"])
def test_the_content_decides_the_format(name, suffix, tmp_path):
    path = encode(tmp_path, name)
    assert_same(read(path), read(path.rename(path.with_suffix(suffix)), 5))


def test_a_late_span_has_the_palette_of_an_earlier_frame(tmp_path):
    indices = np.array(pictures())[..., 1]
    palette = np.column_stack([np.full(256, 255), *3 * [np.arange(256)[::-1]]]).astype(np.uint8)
    with av.open(tmp_path / "palette.avi", "w") as container:
        stream = container.add_stream("rawvideo", 25)
        stream.codec_context.height, stream.codec_context.width, stream.codec_context.pix_fmt = 96, 128, "pal8"
        for picture in indices:
            container.mux(stream.encode(av.VideoFrame.from_ndarray((picture, palette), "pal8")))
    assert error(read(tmp_path / "palette.avi", 10).luma, palette[indices, 1:]) < 1


def test_a_recorders_dav_file(tmp_path):
    raw = write_video(tmp_path / "raw.h264", pictures(), options={"bf": "0", **KEYFRAMES})
    with av.open(raw) as container, (tmp_path / "recorder.dav").open("wb") as file:
        for number, packet in enumerate(packet for packet in container.demux() if packet.size):
            size_and_codec = bytes([0x80, 0, 128 // 8, 96 // 8, 0x81, 0, 2, 25])
            kind, length = 0xFD if packet.is_keyframe else 0xFC, 40 + packet.size
            date = 26 << 26 | 3 << 22 | 1 << 17 | 6 << 12 | number // 25
            file.write(struct.pack("<4sB3xIIIHBx", b"DHAV", kind, number, length, date, 40 * number, 8))
            file.write(size_and_codec + bytes(packet) + struct.pack("<4sI", b"dhav", length))
    assert_same(read(tmp_path / "recorder.dav", 5), read(raw))


def test_a_trimmed_file_hides_the_frames_before_its_start(tmp_path):
    def trim(number, packet):
        packet.pts, packet.dts = (stamp - int(0.2 / packet.time_base) for stamp in (packet.pts, packet.dts))
        return packet

    source = encode(tmp_path, "h264.mp4")
    trimmed = read(remux(source, tmp_path / "trimmed.mp4", trim), 5)
    np.testing.assert_array_equal(trimmed.luma, read(source).luma[5:])
    np.testing.assert_allclose(trimmed.seconds, STEADY[:-5])
    assert trimmed.problem == ""


def test_real_timestamps_are_kept(tmp_path):
    def pause(number, packet):
        delay = int((3 + 7 * (number >= 24)) / packet.time_base)
        packet.pts, packet.dts = packet.pts + delay, packet.dts + delay
        return packet

    path = remux(encode(tmp_path, "h264.mp4"), tmp_path / "paused.mkv", pause)
    np.testing.assert_allclose(read(path, 5).seconds, STEADY + 7 * (np.arange(COUNT) >= 24))


def test_a_file_without_timestamps_takes_the_given_or_its_own_rate(tmp_path):
    path = write_video(tmp_path / "raw.h264", pictures(), rate=10)
    info = probe(str(path))
    assert (info.rate, info.rate_assumed, info.duration) == (10, True, 4.8)
    np.testing.assert_allclose(read(path, frame_rate=5).seconds, np.arange(COUNT) / 5)


def test_a_wrong_count_in_the_header_is_ignored(tmp_path):
    path = encode(tmp_path, "full-range.avi")
    clean, data = read(path), bytearray(path.read_bytes())
    for count in (7, 5000):
        for offset in (data.index(b"avih") + 24, data.index(b"strh") + 40):
            data[offset : offset + 4] = count.to_bytes(4, "little")
        path.write_bytes(data)
        assert_same(read(path, 10), clean)


def test_a_wrong_rate_in_the_header_is_ignored(tmp_path):
    path = encode(tmp_path, "h264.mkv")
    data, default_duration = path.read_bytes(), b"\x23\xe3\x83\x84"
    stated = default_duration + (40_000_000).to_bytes(4)
    assert stated in data
    path.write_bytes(data.replace(stated, default_duration + (1_000_000).to_bytes(4)))
    np.testing.assert_allclose(read(path).seconds, STEADY)
    assert scan(str(path)).info.rate == 25


@pytest.mark.parametrize("name", ["h264.ts", "hevc.ts", "open-groups.ts", "raw.h264", "interlaced.mpg"])
def test_a_file_may_start_between_keyframes(name, tmp_path):
    path = encode(tmp_path, name)
    clean, data = read(path), path.read_bytes()
    path.write_bytes(data[len(data) // 3 // 188 * 188 :])
    late = read(path, 5)
    assert len(late.luma) == 24
    np.testing.assert_array_equal(late.luma, clean.luma[24:])
    np.testing.assert_allclose(late.seconds, STEADY[:24])
    assert late.problem == ""


@pytest.mark.parametrize("suffix", ["ts", "h264"])
def test_size_and_pixel_format_may_change(suffix, tmp_path):
    large = [picture.repeat(2, axis=0).repeat(2, axis=1) for picture in pictures()]
    parts = [
        write_video(
            tmp_path / f"{index}.{suffix}", frames[16 * index : 16 * index + 16], pix_fmt=layout, options={"crf": "10"}
        )
        for index, (frames, layout) in enumerate([(pictures(), "yuv420p"), (large, "yuvj444p"), (large, "yuv420p")])
    ]
    path = tmp_path / f"joined.{suffix}"
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    whole = read(path)
    assert error(whole.luma, pictures()) < 3.5
    np.testing.assert_allclose(whole.seconds, STEADY)
    assert whole.problem == ""
    assert_same(read(path, 5), whole)


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("scale", [1, 2])
def test_frames_are_set_upright(turns, scale, tmp_path):
    stored = encode(tmp_path, "h264.mp4")
    path = remux(stored, tmp_path / "turned.mov", rotation=90 * turns)
    assert probe(str(path)).shape == ((128, 96) if turns % 2 else (96, 128))
    plain, turned = read(stored, scale=scale), read(path, scale=scale)
    np.testing.assert_array_equal(turned.luma, np.rot90(plain.luma, turns, (1, 2)))
    np.testing.assert_array_equal(turned.chroma, np.rot90(plain.chroma, turns, (2, 3)))
    np.testing.assert_array_equal(
        next(read_pictures(str(path)))[1], np.rot90(next(read_pictures(str(stored)))[1], turns)
    )


def test_grey_is_in_video_range_with_neutral_chroma(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (8, 1))
    whole = read(write_video(tmp_path / "grey.mkv", [ramp], codec="ffv1", pix_fmt="gray"))
    np.testing.assert_allclose(whole.luma[0], 16 + ramp / 255 * 219, atol=1)
    assert (whole.chroma == 128).all()
    assert whole.seconds.tolist() == [0]


@pytest.mark.parametrize(("black", "gain"), [(0, 257), (7000, 1)])
def test_sixteen_bit_grey_keeps_its_contrast(black, gain, tmp_path):
    grey = np.array(pictures())[..., 1]
    path = write_video(
        tmp_path / "thermal.mkv", grey.astype(np.uint16) * gain + black, codec="ffv1", pix_fmt="gray16le"
    )
    whole = read(path, 10)
    assert np.corrcoef(whole.luma.ravel(), grey.ravel())[0, 1] > 0.995
    assert np.ptp(whole.luma) > 40


@pytest.mark.parametrize(
    "name", ["-v.mp4", "[a] #1?.MP4", "%d.mp4", "%03d.png.mp4", "港 é.mp4", "concat:a|b.mp4", "none"]
)
def test_a_name_is_only_a_name(name, clip, tmp_path):
    (tmp_path / name).write_bytes(clip.read_bytes())
    assert len(read(tmp_path / name).luma) == 100


@pytest.mark.parametrize("suffix", ["png", "JPG", "bmp"])
def test_a_folder_of_images_is_read_in_the_order_of_their_numbers(suffix, tmp_path):
    for index, picture in enumerate(pictures()[:12]):
        Image.fromarray(picture).save(tmp_path / f"frame{index}.{suffix}", quality=98)
    (tmp_path / "notes1.txt").write_text("not a picture")
    whole = read(tmp_path, 5, frame_rate=2)
    assert error(whole.luma, pictures()[:12]) < 2
    np.testing.assert_array_equal(whole.seconds, np.arange(12) / 2)
    assert [seconds for seconds, _ in read_pictures(str(tmp_path), 1, 2, frame_rate=2)] == [1, 1.5, 2]


def test_images_are_turned_as_their_exif_data_says(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pictures()[0])).save(tmp_path / "1.jpg", exif=exif, quality=98)
    assert error(read(tmp_path).luma, pictures()[:1]) < 2


def test_sixteen_bit_images(tmp_path):
    grey = pictures()[0][..., 1]
    imageio.imwrite(tmp_path / "1.png", grey.astype(np.uint16) * 2 + 30000)
    assert np.corrcoef(read(tmp_path).luma.ravel(), grey.ravel())[0, 1] > 0.995


def test_odd_sizes_and_colours_survive_the_round_trip(tmp_path):
    picture = pictures()[0][:95, :127]
    imageio.imwrite(tmp_path / "1.png", picture)
    whole = read(tmp_path)
    assert whole.chroma.shape == (1, 2, 48, 64)
    assert np.abs(to_rgb(Frames(whole.luma, whole.chroma), 0).astype(int) - picture).mean() < 4
    assert read(tmp_path, scale=3).luma.shape == (1, 31, 42)


@pytest.mark.parametrize(("down", "across"), [(2, 1), (2, 2), (3, 3), (8, 4), (7, 7)])
def test_shrinking_is_the_mean_of_each_box(down, across):
    rows = np.random.default_rng(down).integers(0, 256, (61, 160), np.uint8)
    height, width = -(-61 // down), -(-131 // across)
    padded = np.pad(rows[:, :131], [(0, height * down - 61), (0, width * across - 131)], "edge")
    result = np.empty((height, width), np.uint8)
    shrink(rows[None], 131, (down, across), result[None], 0.8, 16)
    np.testing.assert_allclose(result, 0.8 * padded.reshape(height, down, width, across).mean((1, 3)) + 16, atol=0.501)


@pytest.mark.parametrize("scale", [1, 2])
@pytest.mark.parametrize("layout", ["yuvj420p", "yuvj422p", "yuvj444p", "yuv422p", "yuv444p10le"])
def test_every_layout_gives_the_same_colours(layout, scale, tmp_path):
    plain, other = (
        read(write_video(tmp_path / f"{name}.mkv", pictures()[:1], pix_fmt=name, options={"crf": "1"}), scale=scale)
        for name in ("yuv420p", layout)
    )
    assert np.abs(plain.luma - other.luma.astype(int)).mean() < 1
    assert np.abs(plain.chroma - other.chroma.astype(int)).mean() < 1


@pytest.mark.parametrize(
    ("shape", "scale"), [((540, 960), 1), ((576, 720), 1), ((720, 1280), 2), ((1920, 1080), 2), ((2160, 3840), 4)]
)
def test_the_default_scale_leaves_at_most_a_quarter_of_full_hd(shape, scale):
    assert analysed_shape(shape, None) == (scale, (shape[0] // scale, shape[1] // scale))


def test_sound_and_other_streams_are_passed_over(tmp_path):
    with av.open(tmp_path / "sound.mkv", "w") as container:
        sound, video = container.add_stream("pcm_s16le", 8000, layout="mono"), container.add_stream("libx264", 25)
        video.codec_context.height, video.codec_context.width, video.codec_context.options = 96, 128, KEYFRAMES
        for index, picture in enumerate(pictures()):
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 320), np.int16), layout="mono")
            silence.rate, silence.pts = 8000, 320 * index
            container.mux(sound.encode(silence) + video.encode(av.VideoFrame.from_ndarray(picture)))
        container.mux(video.encode())
    np.testing.assert_allclose(read(tmp_path / "sound.mkv", 5).seconds, STEADY)


@pytest.mark.parametrize(
    ("name", "frames", "last"),
    [
        ("variable-rate.mp4", 576, 34.48),
        ("rotated.mov", 25, 0.998),
        ("data-streams.mp4", 309, 10.267),
        ("delayed-start.mp4", 24, 0.92),
        ("hevc.ts", 30, 0.967),
        ("odd-size.webm", 30, 0.968),
        ("no-duration.webm", 74, 4.872),
        ("ten-bit.mp4", 30, 0.967),
        ("raw.h264", 62, 2.44),
        ("mjpeg.avi", 101, 3.333),
    ],
)
def test_real_files_agree_with_ffprobe(name, frames, last, shared):
    whole = read(shared / "data" / "formats" / name, 50, scale=4)
    assert (len(whole.luma), whole.seconds[0], round(whole.seconds[-1], 3), whole.problem) == (frames, 0, last, "")
