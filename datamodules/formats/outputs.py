"""Resolved passages as a file's lines, one passage in memory at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from datamodules.document import Document
from datamodules.errors import quoted
from datamodules.files.pages import SUFFIXES
from datamodules.formats import jsonl, output_format, page, refuse_folder
from datamodules.formats.base import Losses, as_spans
from datamodules.language.passage import Passage

Writer = Callable[[Iterable[Passage]], Iterator[str]]


def passage_writer(path: Path, losses: Losses, subject: str) -> Writer:
    """Return the writer that a path's suffix names. A page says that it shows `subject`."""

    def of_spans(write: Writer) -> Writer:
        return lambda passages: write(
            replace(passage, document=as_spans(passage.document, losses)) for passage in passages
        )

    if path.suffix.lower() in SUFFIXES:
        refuse_folder(path)
        return of_spans(partial(page.write, subject=subject))
    form = output_format(path, SUFFIXES[0])
    if form is jsonl.FORMAT:
        return of_spans(jsonl.write_passages)

    def write(passages: Iterable[Passage]) -> Iterator[str]:
        assert form.write is not None
        return form.write(_documents(passages, losses), losses)

    return write if form.has_nodes else of_spans(write)


def _documents(passages: Iterable[Passage], losses: Losses) -> Iterator[Document]:
    for passage in passages:
        for name in passage.fields:
            cause = f"document(s) lost their field {quoted(name)} (.jsonl keeps it)"
            losses.add(cause, passage.document.key)
        yield passage.document
