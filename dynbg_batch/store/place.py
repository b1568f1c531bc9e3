"""A folder or an S3 prefix, as a mapping from keys to whole objects. Every failure is an OSError."""

import errno
import mmap
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from dynbg_batch.video.files import connect

Data = bytes | memoryview


@dataclass(frozen=True)
class Folder:
    location: str

    @property
    def objects(self) -> LocalStore:
        return LocalStore(Path(self.location))

    def get(self, key: str) -> bytes:
        return Path(self.location, key).read_bytes()

    def view(self, key: str) -> memoryview:
        """Like `get`, with no copy. Changes to the view stay private."""
        with Path(self.location, key).open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))

    def modified(self, key: str) -> float | None:
        try:
            return Path(self.location, key).stat().st_mtime
        except FileNotFoundError:
            return None

    def children(self, prefix: str = "") -> list[str]:
        try:
            return sorted(path.name for path in Path(self.location, prefix).iterdir())
        except FileNotFoundError:
            return []

    def put(self, key: str, *parts: Data) -> None:
        """Readers see all of the object or none, but it may not outlast a power cut."""
        path = Path(self.location, key)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        with draft.open("wb") as file:
            file.writelines(parts)
        draft.replace(path)

    def publish(self, objects: Mapping[str, Data], permit: str) -> None:
        """Put objects for good, provided that the object `permit` still exists."""
        # Drafts lie beside the permit, so whoever removes its folder stops even a write that is under way.
        drafts = {key: Path(self.location, permit).with_name(uuid.uuid4().hex) for key in objects}
        with ExitStack() as stack:
            files = [stack.enter_context(draft.open("wb")) for draft in drafts.values()]
            for file, data in zip(files, objects.values(), strict=True):
                file.write(data)
                file.flush()
            for file in files:
                os.fsync(file.fileno())
        for key, draft in drafts.items():
            path = Path(self.location, key)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(path)

    def remove(self, key: str = "") -> None:
        """Remove an object, or everything under a prefix, if it is there."""
        path = Path(self.location, key)
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)  # a worker may still be adding to it
        else:
            path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Bucket:
    """Has the methods of `Folder`. Credentials come from the environment of each process, and never travel."""

    location: str

    @property
    def objects(self) -> S3Store:
        return connect(self.location)

    @contextmanager
    def _request(self) -> Iterator[S3Store]:
        try:
            yield self.objects
        except BaseError as error:
            # The server's answer, which follows, may quote the access key.
            cause = str(error).partition("\n")[0].partition("<")[0].rstrip(": ")
            raise OSError(errno.EIO, cause, self.location) from None

    def get(self, key: str) -> bytes:
        with self._request() as objects:
            return bytes(objects.get(key).bytes())

    def view(self, key: str) -> memoryview:
        with self._request() as objects:
            return memoryview(bytearray(objects.get(key).bytes()))

    def modified(self, key: str) -> float | None:
        with suppress(FileNotFoundError), self._request() as objects:
            return objects.head(key)["last_modified"].timestamp()
        return None

    def children(self, prefix: str = "") -> list[str]:
        with self._request() as objects:
            listing = objects.list_with_delimiter(prefix or None)
        keys = [*listing["common_prefixes"], *(entry["path"] for entry in listing["objects"])]
        return sorted(key.rpartition("/")[2] for key in keys if key)

    def put(self, key: str, *parts: Data) -> None:
        with self._request() as objects:
            objects.put(key, b"".join(parts), use_multipart=False)  # a killed multipart upload is billed for ever

    def publish(self, objects: Mapping[str, Data], permit: str) -> None:
        if self.modified(permit) is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), f"{self.location}/{permit}")
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self.put, objects, objects.values()))

    def remove(self, key: str = "") -> None:
        with self._request() as objects:
            keys = [entry["path"] for entry in objects.list(key or None).collect()] or [key]
            if keys != [""]:
                objects.delete(keys)


Place = Folder | Bucket


def place(location: str | os.PathLike[str]) -> Place:
    location = os.fspath(location)
    if "://" not in location:
        return Folder(str(Path(location).expanduser().absolute()))
    url = urlsplit(location)
    if url.scheme == "file":
        return Folder(location.removeprefix("file://"))
    if url.scheme != "s3":
        raise ValueError(f"a store or scratch must be a folder or an s3:// URL, not {url.scheme}://")
    if "@" in url.netloc or url.query:
        raise ValueError("give S3 credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not in the URL")
    return Bucket(location.rstrip("/"))
