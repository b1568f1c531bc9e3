"""Keeps two jobs from writing one stretch, on any file system and on S3.

Each running job keeps a lease: a small object that lists the stretches that it holds. To claim one, a job first
adds it to its own lease and then reads the others' leases. Of two that do so at once, at least one sees the other
and steps back.
"""

import json
import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import psutil

from dynbg_batch.store.place import place
from dynbg_batch.store.root import LeaseLost, Store, to_json

RENEW_SECONDS = 10
EXPIRY_SECONDS = 60

INDEX = "index"
"""Claimed like a stretch, by a job that rewrites part of the index."""


def _machine() -> str:
    """Equal for two processes only if each can look the other up by its id."""
    namespace = Path("/proc/self/ns/pid")  # containers can share a host name
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"


@dataclass(frozen=True)
class Lease:
    job: str
    scratch_parent: str
    machine: str
    pid: int
    held: Collection[str] = ()  # no other job may write these stretches
    changed: Collection[str] = ()  # the index may be out of date for these

    @property
    def scratch(self) -> str:
        return f"{self.scratch_parent}/dynbg-{self.job}"

    def has_died(self) -> bool:
        if self.machine != _machine():
            return False
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True


def read_leases(store: Store) -> list[Lease]:
    leases = []
    for job in store.place.children("jobs"):
        with suppress(FileNotFoundError, NotADirectoryError):  # it has just begun or ended
            leases.append(Lease(job=job, **json.loads(store.place.get(replace(store, job=job).lease))))
    return leases


class Holder:
    """This job's lease, which a thread keeps renewing until `close`."""

    def __init__(self, store: Store, scratch_parent: str) -> None:
        self.store = replace(store, job=uuid.uuid4().hex[:16])
        self.lease = Lease(self.store.job, scratch_parent, _machine(), os.getpid())
        self.changed: set[str] = set()
        self._held: set[str] = set()
        self._lock, self._closed = threading.RLock(), threading.Event()
        self.store.place.put(self.store.lease, self._content())
        threading.Thread(target=self._keep_renewing, name="lease", daemon=True).start()

    def claim(self, keys: Iterable[str]) -> set[str]:
        """Hold those of the keys that no other job holds, and return them."""
        wanted = set(keys)
        with self._lock:
            self._held |= wanted
            self.changed |= wanted - {INDEX}
            self.renew()
        if taken := wanted & {key for lease in self._others() for key in lease.held}:
            self.release(taken)
        return wanted - taken

    def release(self, keys: Iterable[str]) -> None:
        with self._lock:
            self._held.difference_update(keys)
            self.renew()

    def release_all(self) -> None:
        if self._held:
            self.release(set(self._held))

    @contextmanager
    def holding_index(self) -> Iterator[set[str]]:
        """Gives the stretches that the index must be brought up to date for."""
        while not self.claim([INDEX]):
            time.sleep(random.uniform(0.05, 0.5))
            self.take_over()
        try:
            yield set(self.changed)
            with self._lock:
                self.changed &= self._held
        finally:
            self.release([INDEX])

    def take_over(self) -> None:
        """End the leases of dead jobs, and clear up after them."""
        now = self.store.place.modified(self.store.lease) or 0  # by the store's clock, since hosts' clocks differ
        for lease in self._others():
            renewed = self.store.place.modified(replace(self.store, job=lease.job).lease) or now
            if lease.has_died() or now - renewed > EXPIRY_SECONDS:
                with suppress(OSError):  # it comes first as it may have filled the disk, but may be out of our reach
                    place(lease.scratch).remove()
                with self._lock:
                    self.changed.update(lease.changed)
                    self.renew()
                self.store.remove(f"jobs/{lease.job}")

    def renew(self) -> None:
        with self._lock:
            self.store.publish({self.store.lease: self._content()})

    def close(self) -> None:
        """If the index is still behind, the lease stays for the next job to take over."""
        self._closed.set()
        with self._lock:
            if not self.changed:
                self.store.place.remove(f"jobs/{self.store.job}")

    def _content(self) -> bytes:
        content = asdict(replace(self.lease, held=sorted(self._held), changed=sorted(self.changed)))
        del content["job"]
        return to_json(content)

    def _others(self) -> list[Lease]:
        return [lease for lease in read_leases(self.store) if lease.job != self.store.job]

    def _keep_renewing(self) -> None:
        while not self._closed.wait(RENEW_SECONDS):
            with suppress(OSError, LeaseLost):  # the job's own next write reports it
                self.renew()
