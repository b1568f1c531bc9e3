"""Getting back to a given packet of a file without reading all that precedes it.

Where a seek lands depends on the format and the file, so every landing is checked against what a scan saw.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, dropwhile, islice
from typing import NamedTuple

import av
import numpy as np

from dynbg_batch.video.container import Video, open_video
from dynbg_batch.video.packets import setup_of

Numbered = Iterator[tuple[int, av.Packet]]


class Landmark(NamedTuple):
    """A packet that can be recognised by its position and size."""

    number: int
    position: int
    size: int
    stamp: int | None  # None where the file has no index by which to seek a time
    skip: range  # bytes before it that can be left out, in a file in which FFmpeg cannot seek


class Entry(NamedTuple):
    """How to reach a packet."""

    number: int
    landmark: Landmark  # this packet, or the nearest before it whose position is known
    run_up: Landmark  # an earlier one, since a seek may land late
    setup: Entry | None  # an earlier packet that brought the decoder a palette or new parameters


class Chart:
    """Makes entries from the PACKET records of a video that has been read to its end."""

    def __init__(self, video: Video, table: np.ndarray, indexed: bool) -> None:
        self._table, self._indexed = table, indexed
        self._keys, self._setups = np.flatnonzero(table["key"]), np.flatnonzero(table["setup"])
        self._positioned = np.flatnonzero(table["position"] >= 0)
        self._blocks = np.empty(0, int)  # where the file can be taken up; the first follows its header
        if video.container.format.name == "dhav":
            self._blocks = table["position"][self._keys]
        elif video.container.format.name == "matroska,webm" and not indexed:
            self._blocks = np.unique([cluster.pos for cluster in video.stream.index_entries])

    def key_before(self, number: int) -> int:
        """The keyframe before a packet, or else the first."""
        return _latest(self._keys, number - 1, default=int(self._keys[0]))

    def entry(self, number: int) -> Entry:
        landmark = self._landmark(number)
        run_up = self._landmark(self.key_before(landmark.number) - 1)
        setup = _latest(self._setups, number, default=number)
        return Entry(number, landmark, run_up, None if setup == number else self.entry(setup))

    def _landmark(self, number: int) -> Landmark:
        number = _latest(self._positioned, number, default=0)
        packet = self._table[number]
        position = int(packet["position"])
        stamp = int(np.nan_to_num(np.fmax(packet["pts"], packet["dts"]))) if self._indexed else None
        block = _latest(self._blocks, position, default=0)
        skip = range(self._blocks[0], block) if block else range(0)
        return Landmark(number, position, int(packet["size"]), stamp, skip)


@contextmanager
def packets_from(path: str, entry: Entry) -> Iterator[tuple[Video, Numbered]]:
    """The packets from an entry on. Tries a direct seek, then one with a run-up, and last reads from the start."""
    for seek_to in (entry.landmark, entry.run_up, None):
        with open_video(path, seek_to.skip if seek_to else range(0)) as video:
            packets = islice(_find(video, entry.landmark, seek_to), entry.number - entry.landmark.number, None)
            if first := next(packets, None):
                if entry.setup:
                    with packets_from(path, entry.setup) as (_, earlier):
                        for data in setup_of(next(earlier)[1]):
                            first.set_sidedata(data)
                yield video, enumerate(chain([first], packets), entry.number)
                return
    raise OSError("the file changed while it was being read")


def _find(video: Video, landmark: Landmark, seek_to: Landmark | None) -> Iterator[av.Packet]:
    """The packets from a landmark on, or none if the seek missed it."""
    packets: Iterator[av.Packet]
    position = landmark.position - len(seek_to.skip if seek_to else ())
    if seek_to is None or seek_to.number == 0:
        packets = islice(video.packets(), landmark.number, None)
    else:
        with suppress(av.FFmpegError):
            if seek_to.stamp is not None:
                video.container.seek(seek_to.stamp, stream=video.stream)
            elif not seek_to.skip:
                video.container.seek(seek_to.position, unsupported_byte_offset=True)
        packets = dropwhile(lambda packet: (packet.pos or 0) < position, video.packets())
    first = next(packets, None)
    if first and first.size == landmark.size and position in (first.pos, -1):
        yield first
        yield from packets


def _latest(numbers: np.ndarray, limit: int, default: int) -> int:
    """The last of some sorted numbers that is not above the limit."""
    count = np.searchsorted(numbers, limit, "right")
    return int(numbers[count - 1]) if count else default
