"""Reads the JSON files that carry a format's version."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from datamodules.errors import InputError
from jobs.cluster.storage import Storage


def read_versioned(
    file: Storage, newest: int, advice: str, unmarked: int | None = None
) -> dict[str, Any] | None:
    """Return a file's object, or None if there is no file.

    `advice` is for a damaged one. `unmarked` is the version of a file that names none.
    """
    try:
        stored = file.read()
    except InputError as error:
        raise InputError(f"{error.cause}; {advice}", file.uri, error.line) from None
    if stored is None:
        return None
    version = stored.get("format_version", unmarked) if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise InputError(f"expected a JSON object with a format_version; {advice}", file.uri)
    if version > newest:
        raise InputError("a newer corefgrid wrote this; upgrade", file.uri)
    return dict(stored)


def read_disposable(file: Storage) -> dict[str, Any] | None:
    """Return a file's object, or None if the file is absent or damaged."""
    try:
        stored = file.read()
    except (InputError, NotADirectoryError):
        return None
    return stored if isinstance(stored, dict) else None


@contextmanager
def well_formed(file: Storage, advice: str) -> Iterator[None]:
    """Turn the errors of picking a stored object apart into one message."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"a missing or malformed entry: {error}; {advice}", file.uri) from None
