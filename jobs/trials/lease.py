"""Lets one driver at a time run a study. S3 has no locks, so it rewrites a file every 2 seconds."""

import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any, Self

import psutil

from datamodules.errors import InputError
from jobs.cluster.storage import Storage
from jobs.runners.stored import read_disposable

LEASE, CANCEL = "lease.json", "cancel.json"
BEAT = 2.0
_BEATS_MISSED = 5  # before the holder counts as dead


def live_holder(file: Storage) -> dict[str, Any] | None:
    """Return the lease, unless its holder has died. It does not wait, so it trusts the clocks."""
    age, lease = file.age(), read_disposable(file)
    if age is None or age > BEAT * _BEATS_MISSED or lease is None:
        return None
    machine, pid = lease.get("process", (None, 0))
    if machine != _machine():
        return lease
    with suppress(psutil.NoSuchProcess):
        if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            return lease
    return None


def _machine() -> str:
    """Name this host and its namespace of process ids: containers can share a host's name."""
    namespace = Path("/proc/self/ns/pid")
    return f"{socket.gethostname()} {namespace.readlink() if namespace.exists() else ''}"


class Lease:
    """The right to write a study's state."""

    def __init__(self, file: Storage) -> None:
        self.file, self.holder = file, secrets.token_hex(8)
        self._released = Event()

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Hold the lease for a block. It watches for a change, as machines' clocks differ."""
        asked = time.monotonic()
        if found := read_disposable(self.file):
            for _ in range(_BEATS_MISSED):
                time.sleep(BEAT)
                asked = time.monotonic()
                if read_disposable(self.file) not in (found, None):
                    raise self._taken()
        self._beat()
        # Of two that start together, the later writer wins. It may be a read and a write behind.
        time.sleep(BEAT / 8 + time.monotonic() - asked)
        self.check()
        heart = Thread(target=self._keep_beating, daemon=True)
        heart.start()
        try:
            yield self
        finally:
            self._released.set()
            heart.join()
            with suppress(OSError, InputError):
                self.check()
                self.file.delete()

    def check(self) -> None:
        """Refuse a write if another process took the lease, as when this one was asleep."""
        if (read_disposable(self.file) or {}).get("holder") != self.holder:
            raise self._taken()

    def _beat(self) -> None:
        """Rewrite the file. Its length is fixed, so that a read during a write is never cut."""
        process = [_machine(), os.getpid()]
        self.file.write({"holder": self.holder, "beat": secrets.token_hex(8), "process": process})

    def _keep_beating(self) -> None:
        while not self._released.wait(BEAT):
            with suppress(OSError, InputError):
                self.check()
                self._beat()

    def _taken(self) -> InputError:
        folder = self.file.uri.rpartition("/")[0]
        return InputError("the same command is already running on this state", folder)
