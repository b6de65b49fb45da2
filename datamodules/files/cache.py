"""Arrays kept on disk under a digest of what they were computed from."""

import hashlib
import json
import os
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np
from filelock import FileLock, Timeout

from datamodules.files.storage import cache_folder, staged

Job = TypeVar("Job", bound=Hashable)


def digest(*content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]


class ArrayCache:
    """One file an array. A file gets its name only when it is whole, so readers need no lock."""

    def __init__(self, kind: str, *settings: object) -> None:
        self.folder = cache_folder() / kind / digest(*settings)

    def has(self, key: str, part: str) -> bool:
        """Whether an array is stored whole. One that was cut short, as by a copy, is made again."""
        try:
            self.read(key, part)
        except (FileNotFoundError, ValueError):
            return False
        return True

    def read(self, key: str, part: str) -> np.ndarray:
        """Map an array into memory: only what is touched is read, and processes share it."""
        return np.lib.format.open_memmap(self._path(key, part), mode="r")

    def write(self, key: str, part: str, array: np.ndarray) -> None:
        with staged(self._path(key, part)) as draft, draft.open("wb") as file:
            np.save(file, array)
            file.flush()
            os.fsync(file.fileno())

    def claim(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """Yield each job under a lock, which dies with its process.

        Jobs that another process holds come last, so processes divide the work between them.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        busy = []
        for job in jobs:
            try:
                with FileLock(self.folder / f"{job}.lock", blocking=False):
                    yield job
            except Timeout:
                busy.append(job)
        for job in busy:
            with FileLock(self.folder / f"{job}.lock"):
                yield job

    def _path(self, key: str, part: str) -> Path:
        return self.folder / part / f"{key}.npy"
