"""Finds out what is new, and which stretches it changes."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import PurePath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dynbg_batch.job import Camera, Job, JobError
from dynbg_batch.pipeline.context import Context
from dynbg_batch.pipeline.guard import DecoderFault, Guard
from dynbg_batch.pipeline.recipe import CLOCK_SETTINGS, differences, recipe_of
from dynbg_batch.store import index
from dynbg_batch.store.place import place
from dynbg_batch.store.records import Recipe, Video, camera_key, video_id, video_key
from dynbg_batch.store.root import Store
from dynbg_batch.video.files import VideoError
from dynbg_batch.video.find import Source, find, fingerprint, has_grown
from dynbg_batch.video.times import named_time, start_time
lazy from dynbg_batch.video.probe import Info, probe

_CLOCK_SLACK = timedelta(hours=1)  # a name in the repeated hour of daylight saving may mean an hour later


@dataclass
class Backlog:
    """What the listing of one camera's sources shows, before any file is opened."""

    camera: Camera
    recipe: Recipe
    known: pa.Table  # the camera's rows of the index
    listed: set[str]  # paths
    unchanged: pa.ChunkedArray  # ids of the known videos that were listed, as they were, and start in the period
    arrivals: list[Video]  # new files, and known ones whose size or time has changed
    again: pa.Table  # unchanged videos that need more work
    unreachable: list[Video]  # inputs that are missing or cannot be listed
    other_settings: int = 0  # how many results stay that were made with other settings


@dataclass
class Change:
    """What is to be done to one stretch."""

    key: str
    camera: Camera
    recipe: Recipe
    redo: bool
    videos: list[Video] = field(default_factory=list)  # as their files now are
    dropped: list[str] = field(default_factory=list)  # videos without results that belong to another day after all
    newest: str = ""  # the camera's newest video, if it is among them: it may be incomplete
    open_ended: bool = False  # it is the camera's last day, so more footage may follow


class Identity(NamedTuple):
    video: Video
    grown: bool = False  # it is the last known video of that path, with more footage


def open_store(job: Job) -> tuple[Store, bool]:
    """The job's store, and whether it has been made yet."""
    try:
        store = Store(place(job.out))
        return store, store.exists()
    except ValueError as error:
        raise JobError(str(error)) from None


def compare(job: Job, camera: Camera, store: Store | None) -> Backlog:
    """Raises JobError if going on would mix settings unasked."""
    known = index.read(store, [camera.name]) if store else index.SCHEMA.empty_table()
    stats = zip(*(known[column].to_pylist() for column in ("path", "size", "modified")), strict=True)
    rows = {stat: row for row, stat in enumerate(stats)}
    sources = find(camera.sources)
    seen, arrivals, unreachable = [], [], []
    for source in sources:
        if source.problem:
            unreachable.append(replace(_sighted(camera, source), status="failed", message=source.problem, retry=True))
        elif (row := rows.get(source[:3])) is not None:
            seen.append(row)
        elif _may_be_in_period(camera, source):
            arrivals.append(_sighted(camera, source))
    if unreachable:  # a recording that is gone, and has its results, is no fault
        done = set(known.filter(pc.field("frames") > 0)["path"].to_pylist())
        unreachable = [video for video in unreachable if video.path not in done]

    period = (pc.field("start") >= (camera.since or datetime.min.replace(tzinfo=UTC))) & (
        pc.field("start") < (camera.until or datetime.max.replace(tzinfo=UTC))
    )
    unchanged = known.take(pa.array(seen, pa.int64())).filter(period)
    recipe = recipe_of(camera, job.keep_frames)
    recipes = pc.unique(known["recipe"].cast(pa.string())).drop_null().to_pylist()
    others = [text for text in recipes if any(differences(json.loads(text), recipe))]
    outdated = pc.field("recipe").cast(pa.string()).isin(pa.array(others, pa.string()))
    if others:
        _check_settings(job, camera, recipe, known, unchanged.filter(outdated))

    unsettled = (pc.field("status") == "pending") | pc.field("retry") | pc.field("unfinished")
    again = unchanged.filter(unsettled | outdated if job.redo else unsettled)
    listed = {source.path for source in sources if not source.problem}
    abandoned = [row for row, path in _paths(known, "pending") if path not in listed and is_gone(path)]
    again = pa.concat_tables([again, known.take(pa.array(abandoned, pa.int64()))])
    staying = len(known.filter(outdated)) - (len(again.filter(outdated)) if job.redo else 0)
    lean = camera.model_copy(update={"sources": ()})  # it travels with every task
    return Backlog(lean, recipe, known, listed, unchanged["id"], arrivals, again, unreachable, staying)


def predecessors(backlog: Backlog) -> dict[str, Video]:
    """For the arrivals that have one, the latest known video of the same path."""
    same_path = _matching(backlog.known, "path", [video.path for video in backlog.arrivals])
    return {video.path: video for video in index.videos(same_path.sort_by("modified"))}


def identify(context: Context, camera: Camera, arrivals: list[tuple[Video, Video | None]]) -> list[Identity]:
    """Open each file just enough to know it, its start and its size. This runs on a worker."""
    return [_identify(context, camera, video, predecessor) for video, predecessor in arrivals]


def assign(job: Job, backlog: Backlog, identities: list[Identity]) -> list[Change]:
    """Sort the identified arrivals and the videos that need more work into stretches, oldest first."""
    camera, changes = backlog.camera, dict[str, Change]()

    def change(key: str) -> Change:
        return changes.setdefault(key, Change(key, camera, backlog.recipe, job.redo))

    for video, key in zip(index.videos(backlog.again), backlog.again["stretch"].to_pylist(), strict=True):
        change(key).videos.append(video)

    matcher = _Matcher(backlog, identities)
    for identity in identities:
        video, old_key = matcher.match(identity)
        assert video.start
        if (camera.since and video.start < camera.since) or (camera.until and video.start >= camera.until):
            continue
        day = video.start.astimezone(camera.zone).date()
        key = video_key(video.id) if camera.name is None else camera_key(camera.name, day)
        change(key).videos.append(video)
        if old_key not in (None, key):
            change(old_key).dropped.append(video.id)

    if camera.name is None or not changes:
        return list(changes.values())
    last_day = changes[max(changes)]
    if last_day.videos and last_day.key >= (pc.max(backlog.known["stretch"]).as_py() or ""):
        last_day.open_ended = True
        start, newest = max((video.start, video.id) for video in last_day.videos if video.start)
        if start >= (pc.max(backlog.known["start"]).as_py() or start):
            last_day.newest = newest
    return [changes[key] for key in sorted(changes)]


class _Matcher:
    """Tells a touched, moved or grown recording, which keeps its id and its start, from a new one."""

    def __init__(self, backlog: Backlog, identities: list[Identity]) -> None:
        self._backlog, self._predecessors = backlog, predecessors(backlog)
        self._contents = {video.path: video.content for video, _ in identities}
        self._keys = dict(zip(*(backlog.known[name].to_pylist() for name in ("id", "stretch")), strict=True))
        twins = defaultdict(list)
        for old in index.videos(_matching(backlog.known, "content", list(self._contents.values()))):
            twins[old.content].append(old)
        in_place = {(old.path, old.content): old for olds in twins.values() for old in olds}
        self._same = {v.id: in_place[v.path, v.content] for v, _ in identities if (v.path, v.content) in in_place}
        self._taken = {old.id for old in self._same.values()}
        vacated = defaultdict(list)
        for old in (old for olds in twins.values() for old in olds if old.id not in self._taken):
            if old.path not in backlog.listed or self._contents.get(old.path, old.content) != old.content:
                vacated[old.content].append(old)
        for video, _ in identities:
            candidates = sorted(vacated[video.content], key=lambda old: old.start != video.start)
            if video.id not in self._same and (was := next((o for o in candidates if self._moved(o, video)), None)):
                vacated[video.content].remove(was)
                self._same[video.id] = was
                self._taken.add(was.id)

    def match(self, identity: Identity) -> tuple[Video, str | None]:
        """The video as it is to be recorded, and the stretch that has it so far."""
        video, grown = identity
        if old := self._same.get(video.id):
            return replace(old, path=video.path, modified=video.modified), self._keys[old.id]
        old = self._predecessors.get(video.path)
        if old and old.id not in self._taken:
            mended = video.start == old.start and (video.size > old.size or old.status != "done")
            if not old.frames:
                return replace(video, id=old.id), self._keys[old.id]
            if grown or mended:
                return replace(video, id=old.id, start=old.start, start_basis=old.start_basis), self._keys[old.id]
        while video.id in self._keys:  # that of an earlier file with this path, size and time
            video = replace(video, id=video_id(PurePath(video.path).stem, video.id))
        return video, None

    def _moved(self, old: Video, new: Video) -> bool:
        if old.start_basis == new.start_basis == "name":
            if old.start != new.start:
                return False
            if self._backlog.camera.name is not None:
                return True  # one camera makes one recording at a time, wherever its copies are
        return old.path in self._contents or is_gone(old.path)


def source_of(video: Video) -> Source:
    return Source(video.path, video.size, video.modified, video.images)


def _sighted(camera: Camera, source: Source) -> Video:
    name = video_id(PurePath(source.path).stem, camera.name, *source[:3])
    return Video(name, source.path, source.size, source.modified, source.images)


def _identify(context: Context, camera: Camera, video: Video, predecessor: Video | None) -> Identity:
    source, guard, info = source_of(video), Guard(context, video), None
    try:
        with guard.reading("identity"):
            content, head = guard.call(lambda: fingerprint(source))
            grown = bool(predecessor and guard.call(lambda: has_grown(source, predecessor.head, predecessor.size)))
            with suppress(VideoError):  # it is recorded when the stretch is begun
                info = guard.call(lambda: probe(video.path, camera.frame_rate), whole_file=True)
    except (OSError, DecoderFault) as error:
        return Identity(replace(video, status="failed", message=cause(error), retry=True))

    def known_info() -> Info:
        if info is None:
            raise VideoError
        return info

    start = start_time(source, camera.zone, camera.time_pattern, known_info)
    video = replace(video, content=content, head=head, start=start.time, start_basis=start.basis)
    if info:
        video = replace(video, height=info.shape[0], width=info.shape[1], rate=info.rate, duration=info.duration)
    return Identity(video, grown)


def cause(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _may_be_in_period(camera: Camera, source: Source) -> bool:
    if not (camera.since or camera.until) or not (named := named_time(source.path, camera.time_pattern)):
        return True
    start = named.replace(tzinfo=named.tzinfo or camera.zone).astimezone(UTC)
    return not (camera.since and start + _CLOCK_SLACK < camera.since) and not (camera.until and start >= camera.until)


def _check_settings(job: Job, camera: Camera, recipe: Recipe, known: pa.Table, outdated: pa.Table) -> None:
    """The settings in force are those of the latest results, so a change is refused only until it has been accepted."""
    made = known.filter(pc.field("processed").is_valid())
    in_force = made["recipe"][pc.index(made["processed"], pc.max(made["processed"])).as_py()].as_py()
    if len(outdated) and (camera.name is None or job.redo):
        in_force = outdated["recipe"][0].as_py()
    changed = list(differences(json.loads(in_force), recipe))
    clock_changed = any(name in CLOCK_SETTINGS for name, _, _ in changed)
    if not changed or job.keep_old or (job.redo and not clock_changed):
        return
    subject = "the store's videos" if camera.name is None else f"the results of camera {camera.name!r}"
    lines = [
        f"{subject} were made with other settings:",
        *(f"  {name}: {json.dumps(old)} then, {json.dumps(new)} now" for name, old, new in changed),
        "Add --keep-old to leave them as they are and use the new settings from now on,",
        "or use a new store or camera name: recordings that have been dated cannot be dated again."
        if clock_changed
        else "or --redo to compute the inputs again (--since and --until limit that), or use a new store.",
    ]
    raise JobError("\n".join(lines))


def _matching(table: pa.Table, column: str, values: list[str]) -> pa.Table:
    return table.filter(pc.field(column).isin(pa.array(values, table.schema.field(column).type)))


def _paths(table: pa.Table, status: str) -> list[tuple[int, str]]:
    rows = pc.indices_nonzero(pc.equal(table["status"], status).combine_chunks())
    return list(zip(rows.to_pylist(), table["path"].take(rows).to_pylist(), strict=True))


def is_gone(path: str) -> bool:
    return bool(find([path])[0].problem)
