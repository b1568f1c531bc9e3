"""Reading the bytes of a recording, from a disk or from S3. Nothing here can write."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

lazy from obstore.exceptions import BaseError
lazy from obstore.store import S3Store


class VideoError(Exception):
    """The file's content is at fault, so trying again cannot help. A passing reason is an `OSError` instead."""


def is_url(path: str) -> bool:
    return "://" in path and not path.startswith("/")


def absolute(path: str | os.PathLike[str], base: str | os.PathLike[str] = "") -> str:
    """The one spelling of a path or URL. Links stay as they are, since their names may hold a recording's time."""
    text = os.fspath(path)
    if is_url(text):
        return text.rstrip("/")
    return os.path.abspath(Path(base, os.path.expanduser(text)))  # noqa: PTH100, PTH111


def as_text(path: str) -> str:
    r"""Spell the bytes of a name that are not UTF-8, as old recorders write them, like `\xe9`, so it can be stored."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


def on_disk(path: str) -> Path:
    """The file that `as_text` spelled."""
    if "\\x" in path and not os.path.lexists(path):
        return Path(re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: os.fsdecode(bytes.fromhex(byte[1])), path))
    return Path(path)


def open_file(path: str, buffer_size: int = 2**20) -> BinaryIO:
    """A seekable file to read. `buffer_size` is the least that one request to S3 fetches."""
    if is_url(path):
        return io.BufferedReader(_RemoteFile(path), buffer_size)
    return on_disk(path).open("rb")


def list_objects(url: str) -> Iterator[tuple[str, int, float]]:
    """The URL, size and modification time of the object at `url`, or else of every object below it."""
    store, key = _locate(url)
    with _as_os_error():
        objects = store.list(key, chunk_size=1000).collect() or ([store.head(key)] if key else [])
    bucket = url.removesuffix(key).rstrip("/")
    return ((f"{bucket}/{item['path']}", item["size"], item["last_modified"].timestamp()) for item in objects)


class _RemoteFile(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._store, self._key = _locate(url)
        self._position = 0
        with _as_os_error():
            self._size = self._store.head(self._key)["size"]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = min(len(buffer), self._size - self._position)
        if length <= 0:
            return 0
        with _as_os_error():
            data = memoryview(self._store.get_range(self._key, start=self._position, length=length))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(self._size - self._position, 0)) or b""


def connect(url: str) -> S3Store:
    """The objects below an `s3://` address. Credentials come from this process's environment, and never travel."""
    return _connect(url, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@cache
def _connect(url: str, environment: frozenset[tuple[str, str]]) -> S3Store:
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    plain = any(name.startswith("AWS_ENDPOINT") and value.startswith("http://") for name, value in environment)
    return S3Store(
        bucket,
        prefix=prefix or None,
        client_options={"allow_http": plain, "timeout": timedelta(minutes=10)},
        retry_config={"max_retries": 6},
    )


def _locate(url: str) -> tuple[S3Store, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return connect(f"s3://{bucket}"), key


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise FileNotFoundError(2, "No such object") from None
    except BaseError as error:
        # The server's answer, which follows, may quote the access key.
        raise OSError(str(error).partition("\n")[0].partition("<")[0].rstrip(": ")) from None
