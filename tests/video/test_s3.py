import io

import numpy as np
import pytest
from PIL import Image

from dynbg_batch.video.files import connect
from dynbg_batch.video.find import find, fingerprint
from dynbg_batch.video.scan import scan
from tests.video.footage import encode, pictures, read


@pytest.mark.parametrize("key", ["plain.mp4", "a b/[1] #?%d+é.mp4"])
def test_a_recording_on_s3_is_the_same_recording(key, bucket, tmp_path):
    path = encode(tmp_path, "h264.mp4")
    for name in (f"north/{key}", "north/notes.txt", "north/.hidden/a.mp4", "northern/b.mp4"):
        connect(bucket).put(name, path.read_bytes())
    [source] = find([f"{bucket}/north/"])
    assert source.path == f"{bucket}/north/{key}"
    assert find([source.path]) == [source]
    assert len(find([bucket])) == 2
    assert fingerprint(source) == fingerprint(find([path])[0])
    np.testing.assert_array_equal(read(source.path, 10).luma, read(path).luma)


def test_a_folder_of_images_on_s3(bucket):
    for number in (2, 10, 11):
        Image.fromarray(pictures()[number]).save(content := io.BytesIO(), "png")
        connect(bucket).put(f"stills/{number}.png", content.getvalue())
    [source] = find([bucket])
    assert (source.path, source.images) == (f"{bucket}/stills", 3)
    assert len(read(source.path).luma) == 3


def test_what_is_missing_on_s3_is_a_passing_failure(bucket):
    assert "No such" in find([f"{bucket}/gone"])[0].problem
    assert find(["s3://no-such-bucket/a"])[0].problem
    with pytest.raises(FileNotFoundError):
        scan(f"{bucket}/gone.mp4")
