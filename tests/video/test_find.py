import os
from pathlib import Path

import numpy as np

from dynbg_batch.video.find import find, fingerprint, has_grown


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def names(folder, *inputs):
    return [Path(source.path).relative_to(folder).as_posix() for source in find(inputs or [folder])]


def test_a_search_finds_videos_in_natural_order_and_nothing_else(tmp_path):
    videos = ["a.3gp", "b.DAV", "c.flv", "d/2.ts", "d/10.MP4", "d/[x]/1.mts"]
    make(tmp_path, *videos, "notes.txt", "mp4", "._a.mp4", ".trash/a.mp4", "d/1.jpg", "d/2.jpg", "logo/logo2.png")
    make(tmp_path, "old.zarr/zarr.json", "old.zarr/scratch/a.mp4")
    os.mkfifo(tmp_path / "pipe.mp4")
    assert names(tmp_path) == videos


def test_a_file_is_found_once_and_a_named_one_whatever_its_suffix(tmp_path):
    make(tmp_path, "d/a.mp4", "b.bin")
    (tmp_path / "d" / "circle").symlink_to(tmp_path)
    assert names(tmp_path, tmp_path / "b.bin", tmp_path, f"{tmp_path}/d/../d/a.mp4") == ["b.bin", "d/a.mp4"]


def test_a_folder_of_numbered_images_is_one_recording(tmp_path):
    make(tmp_path, "a/in1.jpg", "a/in2.jpg", "a/in10.jpg", "a/ROI.bmp", "a/mask1.png")
    [source] = find([tmp_path])
    assert (source.path, source.images) == (str(tmp_path / "a"), 3)


def test_what_cannot_be_searched_is_reported(tmp_path):
    make(tmp_path, "empty/notes.txt")
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "a.mp4").symlink_to("nowhere")
    missing, empty, link = find([tmp_path / "gone.mp4", tmp_path / "empty", tmp_path / "links"])
    assert "No such file" in missing.problem
    assert "no video" in empty.problem
    assert "No such file" in link.problem


def test_a_recording_is_known_after_a_move_and_after_growing(tmp_path):
    def written(name, content):
        (tmp_path / name).write_bytes(content)
        return find([tmp_path / name])[0]

    random = np.random.default_rng(0)
    data = random.bytes(10**6)
    first = written("a.avi", data[:400_000])
    known = fingerprint(first)
    assert fingerprint(written("b.avi", data[:400_000])) == known

    finished = written("a.avi", b"a header written last" + data[21:])
    assert fingerprint(finished).content != known.content
    assert has_grown(finished, known.head, first.size)
    assert not has_grown(written("a.avi", data[:999] + random.bytes(10**6)), known.head, first.size)


def test_a_folder_of_images_grows_too(tmp_path):
    make(tmp_path, "1.png", "2.png")
    [before] = find([tmp_path])
    known = fingerprint(before)
    make(tmp_path, "3.png")
    [after] = find([tmp_path])
    assert fingerprint(after).content != known.content
    assert has_grown(after, known.head, before.size)
