"""What there is to resolve, a passage at a time: raw text, or documents in any format."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from datamodules.document import Document
from datamodules.errors import InputError, listed
from datamodules.files.text import read_text
from datamodules.formats import ere, jsonl, litbank
from datamodules.formats.base import Losses, Reading
from datamodules.formats.files import NO_DOCUMENT, Collection, Keys, note_if_masked, one_error
from datamodules.formats.folders import MARKDOWN
from datamodules.formats.table import by_content, by_suffix, format_of, refuse_archive, refuse_gap
from datamodules.language.english import language_code
from datamodules.language.passage import Passage

log = logging.getLogger("corefgrid")
TEXT_SUFFIXES = (".txt", ".text", MARKDOWN, "")
_TABLES = (".parquet", ".csv", ".tsv", ".arrow", ".feather", ".xlsx", ".xls")


class Inputs:
    """The passages of a file or folder.

    It reads all once, so that any fault shows before long work.
    """

    def __init__(self, root: Path, language: str | None = None) -> None:
        self.root = root
        self.files, self.raw, reading = _survey(root)
        self.reading = replace(reading, language=language and language_code(language))
        self.size, self.keys = 0, Keys()
        faults = []
        for file in self.files:
            before = self.size
            try:
                for passage in self._read(file, self.reading):
                    self.keys.reserve(passage.document, file)
                    note_if_masked(passage.document, self.reading)
                    self.size += 1
                if self.size == before:
                    raise InputError(NO_DOCUMENT, file)
            except InputError as error:
                faults.append(error if self.raw else _with_advice(error, file))
        if faults:
            raise one_error(faults, root)
        self.reading.losses.report()

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Passage]:
        keys, reading = Keys(self.keys.files), replace(self.reading, losses=Losses())
        for file in self.files:
            for read in self._read(file, reading):
                passage = read.in_language(reading.language)
                yield replace(passage, document=keys.unique(passage.document, file))

    def _read(self, file: Path, reading: Reading) -> Iterator[Passage]:
        if self.raw:
            place = file.relative_to(self.root) if self.root.is_dir() else Path(file.name)
            document = Document(place.with_suffix("").as_posix(), (), named=False)
            return iter([Passage(read_text(file, keep_newlines=True), document)])
        form = format_of(file)
        if form is jsonl.FORMAT:
            return jsonl.read_passages(file, reading)
        return map(Passage.of, form.read(file, reading))


def _survey(root: Path) -> tuple[list[Path], bool, Reading]:
    """Return the files to read, and whether they are raw text.

    A corpus's own text files are not.
    """
    if not root.is_dir():
        if root.suffix.lower() != MARKDOWN and (by_content(root) or by_suffix(root)):
            return [root], False, Reading()
        refuse_gap(root)
        refuse_archive(root)
        if root.suffix.lower() in _TABLES:
            advice = "write it as JSON Lines, with each row's text in the field 'text'"
            raise InputError(f"tables are not read: {advice}", root)
        if not _is_text(root):
            raise InputError("this is in no known format; if it is plain text, name it .txt", root)
        return [root], True, Reading()
    collection = Collection.at(root)
    texts = list(filter(_is_text, collection.others))
    if collection.files or not texts:
        standoff = (f for f in collection.files if by_suffix(f) in (litbank.FORMAT, ere.FORMAT))
        annotated = {file.name.partition(".")[0] for file in standoff}
        if loose := [file for file in texts if file.name.partition(".")[0] not in annotated]:
            cause = "passed over %d text file(s), as the folder holds a corpus: %s"
            log.warning(cause, len(loose), listed(loose, 5))
        return collection.files, False, collection.reading()
    if odd := [file for file in collection.others if not _is_text(file)]:
        for file in odd:
            refuse_gap(file)
        log.warning("passed over %d file(s) that are not text: %s", len(odd), listed(odd, 5))
    return texts, True, Reading()


def _with_advice(error: InputError, file: Path) -> InputError:
    """Add advice for prose with a line, such as `# newdoc`, that makes it look like a corpus."""
    if not _is_text(file):
        return error
    advice = f"it looks like a corpus, so if it is plain text, name it {MARKDOWN}"
    return InputError(f"{error.cause}; {advice}", error.path, error.line)


def _is_text(file: Path) -> bool:
    return file.suffix.lower() in TEXT_SUFFIXES
