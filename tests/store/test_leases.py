import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dynbg_batch.store import leases
from dynbg_batch.store.leases import Holder, read_leases
from dynbg_batch.store.place import place
from dynbg_batch.store.records import camera_folder
from dynbg_batch.store.root import LeaseLost, Store


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    store = Store(place(f"{request.getfixturevalue('bucket')}/out" if request.param == "bucket" else tmp_path / "out"))
    store.create()
    return store


@pytest.fixture
def hold(store, tmp_path):
    holders = []

    def hold():
        holders.append(Holder(store, str(tmp_path)))
        return holders[-1]

    yield hold
    for holder in holders:
        holder.close()


def test_no_stretch_is_granted_twice(hold):
    holders = [hold() for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        for key in map(str, range(5)):
            assert sum(map(len, pool.map(Holder.claim, holders, [[key]] * 3))) <= 1


def test_a_released_stretch_is_free(hold):
    first, second = hold(), hold()
    assert first.claim(["a"]) == {"a"}
    assert second.claim(["a", "b"]) == {"b"}
    first.release(["a"])
    assert second.claim(["a"]) == {"a"}


def test_a_silent_job_is_taken_over_and_can_write_no_more(hold, store, monkeypatch):
    silent, successor = hold(), hold()
    silent.claim(["a"])
    successor.take_over()
    assert not successor.claim(["a"])

    monkeypatch.setattr(leases, "EXPIRY_SECONDS", 0.5)
    time.sleep(1.1)
    successor.renew()
    successor.take_over()

    assert successor.claim(["a"])
    for write in (silent.renew, lambda: silent.store.publish({"a/data": b"late"}), lambda: silent.store.remove("a")):
        with pytest.raises(LeaseLost):
            write()
    assert store.place.children("a") == []


def test_a_dead_job_is_taken_over_at_once(hold, store, tmp_path):
    script = """if True:
        import sys
        from dynbg_batch.store.leases import Holder, Store, place
        holder = Holder(Store.open(sys.argv[1]), sys.argv[2])
        holder.claim(["a"])
        place(holder.lease.scratch).put("frames")"""
    subprocess.run([sys.executable, "-c", script, store.place.location, tmp_path / "scratch"], check=True)
    assert list((tmp_path / "scratch").iterdir())

    successor = hold()
    successor.take_over()

    assert [lease.pid for lease in read_leases(store)] == [os.getpid()]
    assert successor.changed == {"a"}
    assert not list((tmp_path / "scratch").iterdir())


def test_cameras_get_folders_of_their_own():
    names = ["pier", "Pier", "pier ", "../pier", "pier/..", "码头", "港", ".", "a" * 200, "a" * 199, "zarr.json"]
    folders = [camera_folder(name) for name in names]
    assert len({folder.lower() for folder in folders}) == len(names)
    assert all(folder.replace("-", "").isalnum() and folder.isascii() for folder in folders)
