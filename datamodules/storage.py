"""Where files live, and how to write one so that a crash never leaves half of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamodules.errors import InputError

COPIES: dict[str, str] = {}
"""On a cluster's worker: where its copy of each of the launching node's paths lies."""


def cache_folder() -> Path:
    """Holds what can be computed or downloaded again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "corefgrid"
    return Path(os.environ.get("COREFGRID_CACHE") or default).expanduser().absolute()


def data_folder() -> Path:
    """Holds one folder a named corpus."""
    return Path(os.environ.get("COREFGRID_DATA") or cache_folder() / "data").expanduser().absolute()


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a temporary file or folder path, which replaces `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{secrets.token_hex(6)}")
    try:
        yield draft
        if draft.is_dir() and target.is_dir():
            # A rename cannot replace a folder, so the old one steps aside until the new one is in.
            previous = target.rename(draft.with_suffix(".previous"))
            draft.rename(target)
            shutil.rmtree(previous)
        else:
            draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def refuse_to_replace_input(source: Path, target: Path) -> None:
    """No format keeps all of another's columns, and predictions would replace gold labels."""
    if not (source.exists() and target.exists()):
        return
    if source.samefile(target) or target.resolve().is_relative_to(source.resolve()):
        raise InputError("this is also the input, or part of it: name another output", target)
