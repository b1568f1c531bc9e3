"""A scratch folder that writes over the files that it was told to remove.

Filling fresh pages of the file cache costs about five times as much as overwriting old ones, and a job writes some
two bytes of scratch for each pixel. Use it only where no reader of a removed file can still be at work.
"""

import os
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dynbg_batch.store.place import Data, Folder

_SMALLEST = 2**18

_PERIOD_SECONDS = 30
"""A file is reused only within one such period. Linux writes to the disk what stays for longer."""


@dataclass(frozen=True)
class RecyclingFolder(Folder):
    spare: str  # on the same file system

    def put(self, key: str, *parts: Data) -> None:
        path = Path(self.location, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        for spare in self._shelf(time.time(), sum(map(len, parts))).glob("*"):
            with suppress(FileNotFoundError):  # another worker took it
                spare.rename(draft)
                with draft.open("r+b") as file:
                    file.writelines(parts)
                draft.replace(path)
                return
        super().put(key, *parts)

    def remove(self, key: str = "") -> None:
        spare, now = Folder(self.spare), time.time()
        for folder, _, names in os.walk(Path(self.location, key)):
            for path in (Path(folder, name) for name in names):
                with suppress(FileNotFoundError):  # another worker cleared the shelf away
                    status = path.stat()
                    shelf = self._shelf(now, status.st_size)
                    if status.st_size >= _SMALLEST and shelf == self._shelf(status.st_mtime, status.st_size):
                        shelf.mkdir(parents=True, exist_ok=True)
                        path.rename(shelf / uuid.uuid4().hex)
        super().remove(key)
        for period in spare.children():
            if int(period) < now // _PERIOD_SECONDS:
                spare.remove(period)

    def _shelf(self, moment: float, size: int) -> Path:
        return Path(self.spare, str(int(moment // _PERIOD_SECONDS)), str(size))


def recycling(location: str) -> RecyclingFolder:
    return RecyclingFolder(location, f"{location}/spare")
