"""Where a job may write, and how it writes beside the user's own files."""

from collections.abc import Iterable
from pathlib import Path

from datamodules.corpora import corpus_folders
from datamodules.files import owned
from datamodules.files.storage import refuse_to_write_into_corpus


def refuse_to_write_into_corpora(corpora: Iterable[str], *places: Path) -> None:
    """Refuse a place that the next command would read as part of one of these corpora."""
    for folder in {folder for corpus in corpora for folder in corpus_folders(corpus)}:
        for place in places:
            refuse_to_write_into_corpus(folder, place)


def write_text(path: Path, text: str) -> None:
    """Write one of a job's results. A file of the user's stays, with a warning."""
    with owned.writing(path, keep=True) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def adopt_unchanged(last: Path, *paths: Path) -> None:
    """Record as ours the files of a release that kept no record, unless they were edited since.

    `last` is the file that it wrote after them.
    """
    if last.is_file():
        files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
        owned.adopt(*(f for f in files if f.stat().st_mtime_ns <= last.stat().st_mtime_ns))
