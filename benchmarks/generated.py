"""Writes stores of any size without video: their objects are given, and their masks are empty."""

import io
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
from numcodecs import CRC32C
from PIL import Image

from dynbg_batch.job import Camera
from dynbg_batch.pipeline.recipe import recipe_of
from dynbg_batch.store import index
from dynbg_batch.store.arrays import Appender, Array
from dynbg_batch.store.groups import describe
from dynbg_batch.store.leases import Holder
from dynbg_batch.store.place import place
from dynbg_batch.store.records import Edition, Stretch, Video, camera_key, video_id
from dynbg_batch.store.root import Store
from dynbg_batch.store.schema import HEAT_CELL, VARIABLES
from dynbg_batch.video.scenes import harbour

SHAPE = 270, 480


def moving(first, frames, box, step=(0, 0)):
    """Rows of (frame, top, left, bottom, right) for a box that moves by (down, right) in each frame."""
    count = np.arange(frames)[:, None]
    return np.hstack([first + count, np.round(box + count * np.tile(step, 2)).astype(int)])


def write_store(path, days):
    """`days` are the keyword arguments of `_write_day`. A store that exists is added to."""
    store = Store(place(path))
    store.create()
    holder = Holder(store, f"{path}-scratch")
    try:
        for day in days:
            _write_day(holder, **day)
        holder.release_all()
        index.update(holder)
    finally:
        holder.close()
    return path


def _write_day(holder, camera, starts, frames, rate, objects, zone="UTC"):
    """Files of `frames` frames each. `objects` count their frames through all of them."""
    store, key = holder.store, camera_key(camera, starts[0].astimezone(ZoneInfo(zone)).date())
    assert holder.claim([key])
    recipe = recipe_of(Camera(name=camera, sources=["gone"], timezone=zone), False)
    edition = Edition(1, recipe, "0", datetime.now(UTC), starts[0], SHAPE, SHAPE)
    stretch = Stretch(key, camera, zone, editions={1: edition})
    for number, start in enumerate(starts):
        name = f"{start:%Y%m%d_%H%M%S}"
        video = Video(video_id(name, camera), f"/recordings/{name}.mp4", 1, start.timestamp(), start=start)
        video.height, video.width, video.rate, video.duration = *SHAPE, rate, frames / rate
        video.status, video.edition, video.first, video.frames = "done", 1, number * frames, frames
        stretch.videos[video.id] = video

    store.make_parents(key)
    for name, rows in _variables(starts, frames, rate, objects).items():
        appender = Appender(store.place, f"{key}/1/{name}", VARIABLES[name].layout(rows.shape[1:]))
        appender.append(rows)
        edition.arrays[name] = appender.close()
        for shard, content in appender.shards.items():
            store.place.put(shard, content)
    # Shards whose index says that every chunk is empty.
    mask = edition.arrays["mask"] = Array(("time", "y", "x"), "bool", SHAPE, 64, 1024, frames * len(starts))
    for shard in range(-(-mask.rows // (64 * 1024))):
        store.place.put(f"{key}/1/mask/{mask.key(shard)}", bytes(CRC32C().encode(b"\xff" * 16 * 1024)))
    for name, content in describe(stretch, edition).items():
        store.place.put(name, content)
    store.commit(stretch)
    holder.release([key])


def _variables(starts, frames, rate, objects):
    objects = objects[np.argsort(objects[:, 0], kind="stable")]
    rows, box, total = objects[:, 0], objects[:, 1:], frames * len(starts)
    area, centre = (box[:, 2:] - box[:, :2]).prod(axis=1), (box[:, 2:] + box[:, :2]) / 2
    seconds = np.arange(frames) / rate
    heat = np.zeros((len(starts), *(-(-side // HEAT_CELL) for side in SHAPE)), np.uint32)
    np.add.at(heat, (rows // frames, *(centre // HEAT_CELL).astype(int).T), area)
    large = rows[area > 50]
    pictured = large[np.unique(large // (4 * rate), return_index=True)[1]]
    jpegs = [_jpeg(SHAPE[1])] + [_jpeg(320)] * len(pictured)
    return {
        "time": np.concatenate(
            [round(start.timestamp() * 1e6) + (seconds * 1e6).round().astype(int) for start in starts]
        ),
        "seconds": np.tile(seconds, len(starts)),
        "quality": np.zeros(total),
        "area": np.bincount(rows, area, total),
        "objects": np.bincount(rows, minlength=total),
        "object_frame": rows,
        "object_box": box,
        "object_area": area,
        "object_centre": centre,
        "heat": heat,
        "heat_rows": np.arange(len(starts))[:, None] * frames + [0, frames],
        "picture_frame": np.append(0, pictured),
        "picture_scene": np.arange(len(jpegs)) == 0,
        "picture_size": np.array([len(jpeg) for jpeg in jpegs]),
        "picture_bytes": np.frombuffer(b"".join(jpegs), np.uint8),
    }


@cache
def _jpeg(width):
    image = Image.fromarray(harbour(shape=SHAPE).picture(150))
    image.thumbnail((width, width))
    image.save(file := io.BytesIO(), "JPEG", quality=75)
    return file.getvalue()


def busy_days(cameras, days, events, rate=5, sightings=20, flickers=10_000, zone="Europe/Oslo"):
    """Days of five-minute files. Each has so many boats that make an event, and specks that make none."""
    random = np.random.default_rng(0)
    for camera in cameras:
        for day in range(days):
            midnight = (datetime(2026, 1, 10, tzinfo=ZoneInfo(zone)) + timedelta(days=day)).astimezone(UTC)
            files = np.setdiff1d(np.arange(288), np.arange(100, 130) if day % 7 == 3 else [])
            frames, slot = round(300 * rate), sightings + round(4 * rate)
            slots = (np.arange(len(files))[:, None] * frames + np.arange(0, frames - slot + 1, slot)).ravel()
            daylight = 1.1 - np.cos(2 * np.pi * slots / slots[-1])
            firsts = random.choice(slots, events, replace=False, p=daylight / daylight.sum())
            corners = random.integers([100, 0], [240, 360], (events, 2))
            boxes = np.hstack([corners, corners + random.integers([6, 12], [14, 30], (events, 2))])
            boats = [
                moving(first, sightings, box, (0, 80 / sightings)) for first, box in zip(firsts, boxes, strict=True)
            ]
            spots = random.integers([0, 0, 0], [len(files) * frames, 80, 470], (flickers, 3))
            yield {
                "camera": camera,
                "zone": zone,
                "starts": [midnight + timedelta(minutes=5 * file) for file in files.tolist()],
                "frames": frames,
                "rate": rate,
                "objects": np.vstack([*boats, np.hstack([spots, spots[:, 1:] + 4])]),
            }
