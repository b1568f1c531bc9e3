"""Packs a small store of the present format for test_format.py. Run it once, in the release that begins a format.

python tests/store/make_sample.py NEW_FOLDER
"""

import shutil
import sys
from pathlib import Path

import numpy as np

import dynbg_batch
from dynbg_batch.store.schema import FORMAT
from dynbg_batch.video.scenes import Boat, Scene

folder = Path(sys.argv[1])
(pier := folder / "pier").mkdir(parents=True)
scene = Scene(frames=100, shape=(48, 64), boats=(Boat(enters=30, leaves=95, length=0.35),))
scene.write(pier / "20260301_060000.mp4", 0, 50)
scene.write(pier / "20260301_060002.mp4", 50, 100)
(pier / "20260301_050000.mp4").touch()

store = folder / "sample" / "results.zarr"
clock = {"name": "clock", "kind": "ignore", "polygon": [(0, 0), (16, 0), (16, 8), (0, 8)]}
dynbg_batch.run(pier, store, camera="Pier 1", timezone="Europe/Oslo", regions=[clock], keep_score=True)
dynbg_batch.run(scene.write(folder / "alone.mp4", 0, 2), store, keep_frames=True)
shutil.rmtree(store / "checkpoints")  # they serve one release only

archive = dynbg_batch.open_archive(store)
camera = archive.camera("Pier 1")
np.savez(store.with_name("expected.npz"), **{name: camera[name] for name in ("mask", "score", "time", "seconds")})
shutil.make_archive(
    str(Path(__file__).with_name(f"format-{FORMAT}")), "xztar", store.parent, owner="root", group="root"
)
shutil.rmtree(folder)
