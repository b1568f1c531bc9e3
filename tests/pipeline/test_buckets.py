"""Sources, store and scratch on an S3 server."""

import itertools
import threading

import numpy as np
import pytest
import xarray as xr
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server
from zarr.storage import ObjectStore

from dynbg_batch import open_archive
from dynbg_batch.store.place import Bucket


@pytest.fixture
def flaky_endpoint(bucket):
    """Another door to the same buckets, which turns away every twentieth request."""
    moto, requests = DomainDispatcherApplication(create_backend_app), itertools.count(1)

    def application(environ, respond):
        if next(requests) % 20:
            return moto(environ, respond)
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        respond("503 Slow Down", [])
        return [b""]

    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()


def test_two_nights_on_s3(bucket, flaky_endpoint, s3_environment, start, run, record, store, thirds, masks):
    place, out, logs = Bucket(bucket), f"{bucket}/out.zarr", ""
    for name, content, more in [
        ("20260301_060000.mp4", thirds[0], ["--tile", 64]),
        ("20260301_060014.mp4", thirds[1], []),
    ]:
        place.put(f"pier/{name}", content)
        options = "--camera", "pier", "--scratch", f"{bucket}/scratch", "--workers", 1, *more
        job = start("dynbg", "run", f"{bucket}/pier", "--out", out, *options, env={"AWS_ENDPOINT_URL": flaky_endpoint})
        status, output = job.finish()
        assert (status, "1 video, 350 frames" in output) == (0, True), output
        logs += output
        run(record(name, content), camera="pier")

    np.testing.assert_equal(masks(out), masks(store))
    group = open_archive(out).videos["group"].iloc[0]
    assert xr.open_zarr(ObjectStore(Bucket(f"{out}/{group}").objects, read_only=True)).sizes["time"] == 700

    keys = [entry["path"] for entry in place.objects.list().collect()]
    assert not [key for key in keys if "scratch" in key or "jobs" in key]
    everything = logs.encode() + b"".join(map(place.get, keys))
    for secret in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        assert s3_environment[secret].encode() not in everything


def test_a_missing_bucket_is_named(bucket, dynbg, clip):
    done = dynbg("run", clip, "--out", "s3://no-such-bucket/out.zarr")
    assert done.returncode == 1
    assert "s3://no-such-bucket/out.zarr" in done.stderr and "Traceback" not in done.stderr
