"""Shows how far a job has got: a bar on a terminal, and plain lines in a log."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from dynbg_batch.units import time_text

_RATE_WINDOW_SECONDS = 60
_USUAL_START_SECONDS = 10
_FIRST_LINE_SECONDS, _LONGEST_SILENCE_SECONDS = 5, 300


class Progress:
    def __init__(self, shown: bool) -> None:
        self._console = Console(
            stderr=True, quiet=not shown, markup=False, emoji=False, highlight=False, soft_wrap=True
        )
        self._bar = Bar(BarColumn(20), TextColumn("{task.description}"), console=self._console, transient=True)
        self._task = self._bar.add_task("")
        self._lock = threading.Lock()  # reports also come from Dask's thread
        self._stretches: dict[str, tuple[int, int]] = {}
        self._history: deque[tuple[float, int]] = deque()
        self._began = self._last_line = time.monotonic()
        self.done = self._total = 0

    def say(self, text: str) -> None:
        self._console.print(text)

    @contextmanager
    def showing(self, expected: dict[str, int]) -> Iterator[None]:
        """`expected` gives each stretch's frames, as far as they are known."""
        self._stretches, self._total = {key: (0, frames) for key, frames in expected.items()}, sum(expected.values())
        self._began = self._last_line = time.monotonic()
        self._history.append((self._began, 0))
        if self._console.is_terminal:
            self._bar.start()
        try:
            yield
        finally:
            if self._console.is_terminal:
                self._bar.stop()
        if self.done:
            self.say(self._line())

    def report(self, key: str, done: int, total: int) -> None:
        with self._lock:
            if key in self._stretches:
                before_done, before_total = self._stretches[key]
                self._stretches[key] = done, total
                self.done, self._total = self.done + done - before_done, self._total + total - before_total

    def restart(self, key: str) -> None:
        """The stretch's reports will count from zero again."""
        with self._lock:
            done, total = self._stretches[key]
            self._stretches[key] = 0, total - done

    def finish(self, key: str) -> None:
        """A report that is still on its way no longer counts."""
        with self._lock:
            done, total = self._stretches.pop(key)
            self._total -= total - done

    def refresh(self) -> None:
        now = time.monotonic()
        self._history.append((now, self.done))
        while now - self._history[1][0] > _RATE_WINDOW_SECONDS:
            self._history.popleft()
        # Lines grow rarer, so that a job of weeks leaves a log that can be read.
        pause = min(max((now - self._began) / 4, _FIRST_LINE_SECONDS), _LONGEST_SILENCE_SECONDS)
        if self._console.is_terminal:
            self._bar.update(self._task, description=self._line(), completed=self.done, total=self._total)
        elif now - self._last_line > pause:
            self._last_line = now
            self.say(self._line())

    def _line(self) -> str:
        if not self.done and time.monotonic() - self._began > _USUAL_START_SECONDS:
            return f"0 of {self._total:,} frames; a first run compiles the models, which takes up to a minute"
        then, done_then = self._history[0]
        rate = max(self.done - done_then, 0) / max(time.monotonic() - then, 1e-3)
        left = time_text((self._total - self.done) / rate) if rate else "unknown time"
        share = self.done / max(self._total, 1)
        return f"{self.done:,} of {self._total:,} frames ({share:.0%}), {rate:,.0f} frames/s, {left} left"
