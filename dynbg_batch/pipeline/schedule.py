"""The order of a stretch's steps. The same schedule runs spread over a cluster, or from start to end in one task."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from dynbg_batch.pipeline import sizing
from dynbg_batch.pipeline.begin import Plan, Segment, begin
from dynbg_batch.pipeline.commit import Written, write
from dynbg_batch.pipeline.context import Context
from dynbg_batch.pipeline.plan import Change
from dynbg_batch.pipeline.steps import Surveyed, advance, decode, survey
from dynbg_batch.store.place import Place


@dataclass(eq=False)
class Step:
    """A call that is made once the steps among its arguments, and those in `after`, have been."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    after: list[Step] = field(default_factory=list)
    done: bool = False
    result: Any = None

    @property
    def ready(self) -> bool:
        return all(step.done for step in (*self.after, *self.arguments) if isinstance(step, Step))

    @property
    def values(self) -> list[Any]:
        return [argument.result if isinstance(argument, Step) else argument for argument in self.arguments]

    def finish(self, result: Any) -> None:
        self.done, self.result = True, result
        self.arguments, self.after = (), []  # or each step would keep its whole history alive


class Submit(Protocol):
    def __call__(self, function: Callable[..., Any], *arguments: Any, after: Iterable[Step] = ()) -> Step: ...


Routine = Generator[Step]
"""Submits steps, and yields each one that it cannot go on without."""

Report = Callable[[str, int, int], None]
"""Told a stretch's key, how many frames have been done, and how many there are to do in all."""


def schedule(
    submit: Submit,
    report: Report,
    context: Context,
    change: Change,
    scratch: Place,
    threads: Callable[[], int] | None = None,
) -> Routine:
    """`threads` tells how many share the steps at the moment. Without it, the stretch stays with one for good."""
    yield (beginning := submit(begin, context, change, max(threads(), 2) if threads else 1, scratch))
    plan: Plan | None = beginning.result
    if plan is None:
        report(change.key, 0, 0)
        return

    def ahead() -> int:
        return sizing.segments_ahead(threads() if threads else 1)

    work = plan.work
    start = plan.arrays["time"].rows if plan.arrays else 0
    total = sum(segment.span.frames for segment in plan.segments)
    has_snapshot = "snapshot_frame" in plan.arrays

    tiles: list[Step] = []
    written: Step | Written = Written(plan.arrays, {})
    writing: deque[tuple[Step, int]] = deque()
    frames = seconds = 0.0  # since the last commit
    for item in _surveyed(submit, plan, start, ahead):
        if isinstance(item, Step):
            yield item
            continue
        segment, surveyed, following = item
        final, ends_footage = segment is plan.segments[-1], not any(len(later.conditions) for later in following)
        keep_state = plan.open_ended or not final
        if len(surveyed.conditions):
            if ends_footage and not has_snapshot and not surveyed.snapshots:
                surveyed = surveyed._replace(snapshots=[surveyed.stop - 1])
            has_snapshot |= bool(surveyed.snapshots)
            tiles = [
                submit(advance, work, tile, surveyed, following, keep_state, after=tiles[number : number + 1])
                for number, tile in enumerate(work.tiles)
            ]
        frames, seconds = frames + len(surveyed.conditions), seconds + len(surveyed.conditions) / segment.video.rate
        commit = final or bool(context.segment_frames)
        commit |= frames >= sizing.CHECKPOINT_FRAMES or seconds >= sizing.CHECKPOINT_SECONDS
        if commit:
            frames = seconds = 0
        written = submit(write, work, segment, surveyed, written, commit, keep_state, after=tiles)
        writing.append((written, surveyed.stop - start))
        while writing and (final or len(writing) > ahead() or writing[0][0].done):
            step, done = writing.popleft()
            yield step
            report(change.key, done, done if final and not writing else total)
    work.scratch.remove()


def _surveyed(
    submit: Submit, plan: Plan, start: int, ahead: Callable[[], int]
) -> Generator[Step | tuple[Segment, Surveyed, list[Surveyed]]]:
    """Each segment, once it and all that the model may look ahead to are surveyed. Steps to wait for come between."""
    work, waiting = plan.work, deque(plan.segments)
    surveying: deque[Step] = deque()
    ready: deque[Surveyed] = deque()
    latest: Step | int = start
    for segment in plan.segments:
        # One frame at least, so that the end of the footage is known for what it is.
        while (waiting or surveying) and sum(len(each.conditions) for each in list(ready)[1:]) < max(
            work.layout.lookahead, 1
        ):
            while waiting and len(surveying) < ahead():
                upcoming = waiting.popleft()
                latest = submit(survey, work, upcoming.number, upcoming.video, submit(decode, work, upcoming), latest)
                surveying.append(latest)
            yield surveying[0]
            ready.append(surveying.popleft().result)
        yield segment, ready.popleft(), list(ready)


def run_whole(report: Report, context: Context, changes: list[Change], scratch: Place) -> None:
    """Take stretches through their schedules here, one step after another."""

    def call(function: Callable[..., Any], *arguments: Any, after: Iterable[Step] = ()) -> Step:
        step = Step(function, arguments)
        step.finish(function(*step.values))
        return step

    for change in changes:
        deque(schedule(call, report, context, change, scratch), maxlen=0)
