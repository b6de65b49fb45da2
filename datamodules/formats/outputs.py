"""Resolved passages as a file's lines, one passage in memory at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from datamodules.document import Document
from datamodules.errors import quoted
from datamodules.files.pages import SUFFIXES
from datamodules.formats import jsonl, output_format, page, refuse_folder
from datamodules.formats.base import Losses
from datamodules.language.passage import Passage

Writer = Callable[[Iterable[Passage]], Iterator[str]]


def passage_writer(path: Path, losses: Losses, subject: str) -> Writer:
    """The writer that a path's suffix names. A page says that it shows `subject`."""
    if path.suffix.lower() in SUFFIXES:
        refuse_folder(path)
        return partial(page.write, subject=subject)
    form = output_format(path, SUFFIXES[0])
    if form is jsonl.FORMAT:
        return jsonl.write_passages
    write = form.write
    assert write is not None
    return lambda passages: write(_documents(passages, losses), losses)


def _documents(passages: Iterable[Passage], losses: Losses) -> Iterator[Document]:
    for passage in passages:
        for name in passage.fields:
            cause = f"document(s) lost their field {quoted(name)} (.jsonl keeps it)"
            losses.add(cause, passage.document.key)
        yield passage.document
