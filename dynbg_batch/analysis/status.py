"""What a store holds and lacks. It reads only the index, and needs neither pandas nor Dask."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynbg_batch.store import index
from dynbg_batch.store.leases import read_leases
from dynbg_batch.store.root import Store

STATUSES = ("done", "damaged", "failed", "pending")

SHORTEST_BREAK = 0.999
"""Seconds. Names give times to the second, so a smaller gap or overlap between two files may not be real."""


def status(store: Store) -> dict[str, Any]:
    """As plain data, with times in UTC."""
    videos = index.read_all(store)
    names = sorted(pc.unique(videos["camera"]).to_pylist(), key=lambda name: (name is None, name))
    troubled = videos.filter(pc.field("status") != "done").sort_by([("start", "descending")])
    problems = troubled.select(["id", "path", "camera", "status", "message"]).to_pylist()
    own = {name: pc.field("camera").is_null() if name is None else pc.field("camera") == name for name in names}
    return {
        "store": store.place.location,
        "jobs": [{"host": job.machine.split()[0], "pid": job.pid} for job in read_leases(store) if not job.has_died()],
        "videos": _counts(videos),
        "cameras": [camera_status(name, videos.filter(own[name])) for name in names],
        "problems": [problem | {"message": problem["message"] or "it is not finished yet"} for problem in problems],
    }


def _counts(videos: pa.Table) -> dict[str, int]:
    counts = Counter({row["values"]: row["counts"] for row in pc.value_counts(videos["status"]).to_pylist()})
    return {name: counts[name] for name in STATUSES}


def camera_status(name: str | None, videos: pa.Table) -> dict[str, Any]:
    covered = videos.filter(pc.field("frames") > 0).sort_by("start")
    starts = covered["start"].cast(pa.int64()).to_numpy() / 1e6
    duration, frames, rate = (covered[column].to_numpy() for column in ("duration", "frames", "rate"))
    whole = pc.equal(covered["status"], "done").to_numpy()
    ends = starts + np.where(whole, duration, np.minimum(duration, frames / rate))
    reach = np.maximum.accumulate(ends)
    gaps, overlaps = (reach[:-1], starts[1:]), (starts[1:], np.minimum(reach[:-1], ends[1:]))
    return {
        "name": name,
        "timezone": pc.max(videos["timezone"]).as_py() or "UTC",
        "videos": _counts(videos),
        "frames": int(frames.sum()),
        "seconds": float((ends - starts).sum()),
        "first": _time(starts[0]) if len(starts) else None,
        "last": _time(reach[-1]) if len(starts) else None,
        "settings": len(pc.unique(covered["recipe"].cast(pa.string()))),
        "gaps": [] if name is None else _periods(*gaps),
        "overlaps": [] if name is None else _periods(*overlaps),
    }


def _periods(starts: np.ndarray, ends: np.ndarray) -> list[dict[str, Any]]:
    real = ends - starts > SHORTEST_BREAK
    pairs = zip(starts[real].tolist(), ends[real].tolist(), strict=True)
    return [{"start": _time(start), "end": _time(end), "seconds": round(end - start, 3)} for start, end in pairs]


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
