"""Keeps a decoder that hangs or crashes on one file from stopping the job."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress

from dynbg_batch.pipeline.context import Context
from dynbg_batch.store.records import Video

_CRASHES = 2  # one may be chance: a worker that was killed, or whose node was taken away
_SLOWEST_SCAN = 2**20  # bytes a second


class DecoderFault(Exception):
    """The decoder hung on this file, or took the worker down with it."""


class Guard:
    def __init__(self, context: Context, video: Video) -> None:
        self._scratch, self._stall_seconds, self._video = context.scratch, context.stall_seconds, video

    @contextmanager
    def reading(self, part: object) -> Iterator[None]:
        """Leaves a mark in scratch meanwhile. When Dask runs a dead worker's task again, that mark is still there."""
        if verdict := self._note("verdict"):
            raise DecoderFault(verdict)
        marks = self._note(part)
        if len(marks) >= _CRASHES:
            raise self._condemn("the decoder crashed on this file")
        self._scratch.put(self._key(part), f"{marks}x".encode())
        try:
            yield
        finally:
            self._scratch.remove(self._key(part))

    def call[Result](self, function: Callable[[], Result], whole_file: bool = False) -> Result:
        """A thread cannot be stopped, so the function runs on one that can be left behind."""
        outcome: Future[Result] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(function())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=attempt, name="decoder", daemon=True).start()
        seconds = self._stall_seconds + whole_file * self._video.size / _SLOWEST_SCAN
        if not wait([outcome], seconds).done:
            raise self._condemn(f"the decoder hung on this file for {seconds:.0f} s")
        return outcome.result()

    def _condemn(self, verdict: str) -> DecoderFault:
        self._scratch.put(self._key("verdict"), verdict.encode())
        return DecoderFault(verdict)

    def _note(self, part: object) -> str:
        with suppress(FileNotFoundError):
            return self._scratch.get(self._key(part)).decode()
        return ""

    def _key(self, part: object) -> str:
        return f"guard/{self._video.id}-{part}"
