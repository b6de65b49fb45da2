"""Where files live, and how to write one so that a crash never leaves half of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamodules.errors import InputError
from datamodules.files.full_disk import no_room

COPIES: dict[str, str] = {}
"""Where a cluster's worker has its copy of each of the launching node's paths."""


def cache_folder() -> Path:
    """Return the folder of what can be computed or downloaded again."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "corefgrid"
    return Path(os.environ.get("COREFGRID_CACHE") or default).expanduser().absolute()


def data_folder() -> Path:
    """Return the folder that holds each named corpus's folder."""
    return Path(os.environ.get("COREFGRID_DATA") or cache_folder() / "data").expanduser().absolute()


def expanded(path: Path | str) -> Path:
    """Expand the `~` that a shell leaves in quotes and after `=`. A name such as `~$a` stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - pathlib's raises for such a name


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a temporary file or folder path, which replaces `target` if the block succeeds.

    It is for corefgrid's private files. What a user sees is written through `owned`.
    """
    with draft_beside(target) as draft:
        yield draft
        if draft.is_dir() and target.is_dir():
            # A rename cannot replace a folder, so the old one steps aside until the new one is in.
            previous = target.rename(draft.with_suffix(".previous"))
            draft.rename(target)
            shutil.rmtree(previous)
        else:
            draft.replace(target)


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """Yield an unused hidden path, and delete whatever is there when the block ends.

    A full disk raises an OSError that names the folder, whichever library was writing.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{secrets.token_hex(6)}")
    try:
        yield draft
    except Exception as error:
        full = None if isinstance(error, InputError) else no_room(error)
        if full is None:
            raise
        if full.filename is None or str(full.filename).startswith(str(draft)):
            full.filename = str(target.absolute().parent)
        raise full from None
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


def refuse_to_replace_input(source: Path, target: Path) -> None:
    """Refuse an output that is an input: no format keeps all of another's columns or labels."""
    if expanded(target).exists() and _lies_in(source, target):
        raise InputError("this is also the input, or part of it: name another output", target)


def refuse_to_write_into_corpus(folder: Path, target: Path) -> None:
    """Refuse any output inside a corpus's folder: the next command would read it as gold."""
    refuse_to_replace_input(folder, target)
    if expanded(folder).is_dir() and _lies_in(folder, target):
        cause = f"it would be read as part of {folder}: name an output outside that folder"
        raise InputError(cause, target)


def _lies_in(source: Path, target: Path) -> bool:
    """Whether reading `source` reaches `target`, by any spelling and through any links."""
    target = expanded(target)
    # A write replaces a link itself, while a reader sees what it points to.
    ends = Path(os.path.realpath(target.parent), target.name), Path(os.path.realpath(target))
    places = {_identity(place) for end in ends for place in (end, *end.parents)} - {None}
    return any(_identity(place) in places for place in _with_links(expanded(source)))


def _with_links(source: Path) -> Iterator[Path]:
    """Yield `source`, and each link that a reader of it follows."""
    yield source
    seen = set()
    for parent, folders, files in os.walk(source, followlinks=True):
        seen.add(_identity(Path(parent)))
        folders[:] = [f for f in folders if f[0] != "." and _identity(Path(parent, f)) not in seen]
        yield from filter(Path.is_symlink, (Path(parent, name) for name in folders + files))


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
