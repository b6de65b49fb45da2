"""Keeps a second process out of a folder that one is writing."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from datamodules.errors import InputError


def sole_writer(lock: Path, refusal: InputError) -> AbstractContextManager[Any]:
    """Take a lock or raise `refusal`. It is held until the block ends or the process dies."""
    try:
        return FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise refusal from None
