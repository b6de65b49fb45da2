"""Lets one process at a time lead a study. An object store has no locks, so the holder beats."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Self

from datamodules.errors import InputError
from jobs.cluster.storage import Storage

BEAT = 2.0
_BEATS_MISSED = 5  # before the holder counts as dead


class Lease:
    def __init__(self, file: Storage) -> None:
        self.file, self.holder = file, secrets.token_hex(8)
        self._released = Event()

    @contextmanager
    def held(self) -> Iterator[Self]:
        """Watches for a change and compares no clocks, which differ between machines."""
        asked = time.monotonic()
        if found := self.file.read():
            for _ in range(_BEATS_MISSED):
                time.sleep(BEAT)
                asked = time.monotonic()
                if self.file.read() not in (found, None):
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
        """Call it before a write: this process may have been asleep, and been replaced."""
        if (self.file.read() or {}).get("holder") != self.holder:
            raise self._taken()

    def _beat(self) -> None:
        """Always of one length, so that no beat can tear a reading."""
        self.file.write({"holder": self.holder, "beat": secrets.token_hex(8)})

    def _keep_beating(self) -> None:
        while not self._released.wait(BEAT):
            with suppress(OSError, InputError):
                self.check()
                self._beat()

    def _taken(self) -> InputError:
        folder = self.file.uri.rpartition("/")[0]
        return InputError("the same command is already running on this state", folder)
