"""What a job tells when it has finished."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from dynbg_batch.pipeline.plan import Backlog
from dynbg_batch.units import count_text, printable, time_text

_LISTED_PROBLEMS = 20


class Problem(NamedTuple):
    path: str
    status: str
    message: str


@dataclass(frozen=True)
class Summary:
    store: str
    videos: int  # that this run worked on
    frames: int  # that it modelled
    seconds: float  # that it took
    statuses: dict[str, int]  # of all the job's inputs, with those of earlier runs
    problems: list[Problem]  # the inputs that are not done; this run's first
    notes: list[str]

    @property
    def exit_status(self) -> int:
        return 3 if self.statuses.keys() & {"damaged", "failed"} else 0

    def __str__(self) -> str:
        lines = [f"{problem.status}: {problem.path}: {problem.message}" for problem in self.problems[:_LISTED_PROBLEMS]]
        if len(self.problems) > _LISTED_PROBLEMS:
            lines.append(f"and {len(self.problems) - _LISTED_PROBLEMS:,} more, which `dynbg status` lists")
        if self.frames:
            work = f"{count_text(self.videos, 'video')}, {count_text(self.frames, 'frame')}"
            lines.append(f"Processed {work} in {time_text(self.seconds)} ({self.frames / self.seconds:,.0f} frames/s).")
        else:
            lines.append("Nothing new to process.")
        counts = ", ".join(f"{count:,} {status}" for status, count in sorted(self.statuses.items()))
        lines += [f"Videos: {counts or 'none in this period'}.", *self.notes, f"Results: {self.store}"]
        return "\n".join(map(printable, lines))


def summarise(
    store: str, backlogs: list[Backlog], videos: pa.Table, touched: set[str], frames: int, seconds: float
) -> Summary:
    """`videos` is the index as the job left it, and `touched` has the ids of those that it worked on."""
    earlier = [name for backlog in backlogs for name in backlog.unchanged.to_pylist()]
    inputs = videos.filter(pc.field("id").isin(pa.array([*touched, *earlier], pa.large_string())))
    troubled = inputs.filter(pc.field("status") != "done").select(["id", *Problem._fields]).to_pylist()
    problems = [Problem(*list(row.values())[1:]) for row in sorted(troubled, key=lambda row: row["id"] not in touched)]
    zones = sorted({backlog.camera.timezone for backlog in backlogs})
    named = [f"{backlog.camera.name or 'other videos'}: {backlog.camera.timezone}" for backlog in backlogs]
    notes = [f"Time zone: {zones[0]}." if len(zones) == 1 else f"Time zones: {', '.join(named)}."]
    if other := sum(backlog.other_settings for backlog in backlogs):
        notes.append(f"{count_text(other, 'earlier video')} kept the results of other settings.")
    return Summary(store, len(touched), frames, seconds, Counter(inputs["status"].to_pylist()), problems, notes)
