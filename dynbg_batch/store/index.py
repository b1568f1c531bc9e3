"""One table of every video, kept as Parquet files so that no reader has to open each stretch.

The commit records are the truth. Readers take from them whatever a running or dead job has changed, and all of the
table if the index is missing.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dynbg_batch.store.leases import Holder, read_leases
from dynbg_batch.store.records import Stretch, Video, camera_folder
from dynbg_batch.store.root import Store

_TIME = pa.timestamp("us", "UTC")
_TEXT, _COUNT, _NUMBER, _FLAG = pa.large_string(), pa.int64(), pa.float64(), pa.bool_()
_REPEATED_TEXT = pa.dictionary(pa.int32(), pa.string())

SCHEMA = pa.schema(
    {
        **dict.fromkeys(["id", "path", "camera", "status", "message"], _TEXT),
        **{"start": _TIME, "start_basis": _TEXT, "timezone": _TEXT},
        **{"frames": _COUNT, "duration": _NUMBER, "rate": _NUMBER, "rate_assumed": _FLAG},
        **dict.fromkeys(["width", "height", "size", "images"], _COUNT),
        **{"modified": _NUMBER, "content": _TEXT, "head": _TEXT, "retry": _FLAG, "attempts": _COUNT},
        **{"stretch": _TEXT, "edition": _COUNT, "first": _COUNT},
        **{"recipe": _REPEATED_TEXT, "processed": _TIME},  # of the video's edition
        **{"unfinished": _FLAG, "untidy": _FLAG},  # of its stretch: work is queued; something will become litter
    }
)

_VIDEO_FIELDS = [field.name for field in fields(Video)]
_COMPLETE = "index/complete"
_WAITING = "index/waiting.parquet"


def read(store: Store, cameras: Iterable[str | None] | None = None) -> pa.Table:
    """The recorded videos of some cameras, or of all. The camera None has the stand-alone videos."""
    folders = None if cameras is None else [_folder(camera) for camera in cameras]
    if store.place.modified(_COMPLETE) is None:
        return _table(store.read_many(store.keys(*folders or [])))
    # Leases first: a job updates the index before it drops a stretch from its lease.
    changed = {key for lease in read_leases(store) for key in lease.changed}
    if folders is None:
        folders = ["videos", *(f"cameras/{name}" for name in store.place.children("index/cameras"))]
    else:
        changed = {key for key in changed if key.rpartition("/")[0] in folders}
    parts = [f"index/{folder}/{name}" for folder in folders for name in store.place.children(f"index/{folder}")]
    with ThreadPoolExecutor(8) as pool:
        tables = list(pool.map(lambda part: _load(store, part), [part for part in parts if part.endswith(".parquet")]))
    return _refreshed(pa.concat_tables([SCHEMA.empty_table(), *tables]), store, changed)


def read_all(store: Store, cameras: Iterable[str | None] | None = None) -> pa.Table:
    """Like `read`, with all the inputs that jobs have found but have not got to, could not open or gave up on."""
    unrecorded = waiting(store)  # first, for a video leaves this table only once it is recorded
    recorded = read(store, cameras)
    failed = unrecorded.filter(pc.field("status") == "failed")["id"]
    unsettled = recorded.filter((pc.field("status") == "pending") & (pc.field("frames") == 0))["id"]
    recorded = _without(recorded, "id", failed.filter(pc.is_in(failed, unsettled)))
    return pa.concat_tables([recorded, _without(unrecorded, "id", recorded["id"])])


def waiting(store: Store) -> pa.Table:
    return _load(store, _WAITING)


def update(holder: Holder, add: Iterable[tuple[str | None, Video]] = (), drop: Iterable[str] = ()) -> None:
    """Bring the index up to date with the stretches that this job has changed, or rebuild it if it is missing.

    Also adds (camera, video) pairs to the inputs that have no record, and drops others by their ids.
    """
    store = holder.store
    added = pa.Table.from_pylist([_row(video) | {"camera": camera} for camera, video in add], SCHEMA)
    dropped = [*drop, *added["id"].to_pylist()]
    complete = store.place.modified(_COMPLETE) is not None
    if complete and not holder.changed and not dropped:
        return
    with holder.holding_index() as changed:
        parts = defaultdict(set)
        for key in changed if complete else store.keys():
            parts[_part(key)].add(key)
        for part, keys in parts.items():
            _save(store, part, _refreshed(_load(store, part), store, keys))
        if dropped:
            _save(store, _WAITING, pa.concat_tables([_without(waiting(store), "id", dropped), added]))
        if not complete:
            store.publish({_COMPLETE: b""})


def videos(table: pa.Table) -> list[Video]:
    return [Video(**row) for row in table.select(_VIDEO_FIELDS).to_pylist()]


def _folder(camera: str | None) -> str:
    return "videos" if camera is None else f"cameras/{camera_folder(camera)}"


def _part(key: str) -> str:
    """A camera has one file for each month. Stand-alone videos are spread over sixteen."""
    folder, _, name = key.rpartition("/")
    return f"index/{folder}/{name[-1] if folder == 'videos' else name[:7]}.parquet"


def _row(video: Video) -> dict[str, Any]:
    return {name: getattr(video, name) for name in _VIDEO_FIELDS}


def _table(stretches: list[Stretch]) -> pa.Table:
    rows = []
    for stretch in stretches:
        editions = stretch.editions.values()
        shared = {"stretch": stretch.key, "camera": stretch.camera, "timezone": stretch.timezone}
        state = {
            "unfinished": any(edition.queue for edition in editions),
            "untidy": any(edition.checkpoint or edition.retired for edition in editions),
        }
        made = {e.number: {"recipe": json.dumps(e.recipe, sort_keys=True), "processed": e.created} for e in editions}
        rows += [_row(video) | shared | state | made.get(video.edition, {}) for video in stretch.videos.values()]
    return pa.Table.from_pylist(rows, SCHEMA)


def _refreshed(table: pa.Table, store: Store, keys: set[str]) -> pa.Table:
    return pa.concat_tables([_without(table, "stretch", list(keys)), _table(store.read_many(sorted(keys)))])


def _without(table: pa.Table, column: str, values: list[str] | pa.ChunkedArray) -> pa.Table:
    if not len(table) or not len(values):
        return table
    return table.filter(pc.invert(pc.is_in(table[column], pa.array(values, _TEXT))))


def _load(store: Store, key: str) -> pa.Table:
    try:
        return pq.ParquetFile(pa.BufferReader(store.place.get(key))).read(SCHEMA.names, use_threads=False)
    except FileNotFoundError:
        return SCHEMA.empty_table()
    except pa.ArrowInvalid:
        raise OSError(
            f"{store.place.location}/{key} is corrupt; delete the folder 'index' to have it rebuilt"
        ) from None


def _save(store: Store, key: str, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    store.publish({key: memoryview(sink.getvalue())})
