"""GAP's three files: the examples, the official system output, and Kaggle's probabilities."""

import csv
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from datamodules.errors import InputError
from datamodules.files.storage import staged
from datamodules.files.text import read_opening, read_text
from datamodules.formats import gap_table as table
from datamodules.gap_example import FEMININE, MASCULINE, GapAnswer, GapExample, Label, Span

Value = TypeVar("Value")
EXAMPLES, DECISIONS, PROBABILITIES = "GAP examples", "GAP system output", "GAP probabilities"
_COLUMNS = ("id", "text", "pronoun", "pronoun-offset", "a", "a-offset", "b", "b-offset")
_OFFSET_COLUMNS = ("a-offset", "b-offset")  # they tell examples that lack another column
_KAGGLE_COLUMNS = ("id", "a", "b", "neither")
_ANSWER_COLUMNS = ("id", "a-coref", "b-coref")
_DECISIONS = {"true": True, "false": False}
_LABELS = _DECISIONS | {"1": True, "0": False, "yes": True, "no": False}
_DECISION = r'"? *(?:true|false)\b *"?'
_TWO_DECISIONS = re.compile(rf"(?im)^[^\t,;\n]+([\t,;]){_DECISION}\1{_DECISION}[\t,; ]*$")
_ONE_DECISION = re.compile(rf"(?i)[^\t\n]+(\t)(?:[^\t\n]*\t)?{_DECISION}")
log = logging.getLogger("corefgrid")


def gap_file_kind(path: Path) -> str | None:
    """Return which of GAP's files this is, if any."""
    if not path.is_file():
        return None
    opening = read_opening(path)
    if table.find_header(opening, _COLUMNS[:3]):
        return EXAMPLES
    if table.find_header(opening, _KAGGLE_COLUMNS):
        return PROBABILITIES
    decides = _TWO_DECISIONS.search(opening) or table.find_header(opening, _ANSWER_COLUMNS)
    if decides:
        return DECISIONS
    return EXAMPLES if table.find_header(opening, _OFFSET_COLUMNS) else None


def read_examples(path: Path, *, labelled: bool = True) -> list[GapExample]:
    """Read GAP's examples, and check each offset against its text.

    Labels are read only if asked for.
    """
    text = read_text(path)
    header = table.find_header(text, _COLUMNS[:3]) or table.find_header(text, _OFFSET_COLUMNS)
    if header is None:
        found = gap_file_kind(path) or "no header with the columns ID, Text and Pronoun"
        raise InputError(f"expected {EXAMPLES}, found {found}", path)
    needed = _COLUMNS + (("a-coref", "b-coref") if labelled else ())
    if absent := [name for name in needed if name not in header.names]:
        raise InputError(f"the header has no column {', '.join(absent)}", path, header.line)

    # A spreadsheet quotes cells and a script may not. Only the right reading fits the offsets.
    errors = []
    for quoted in (True, False):
        try:
            found_rows = [
                (line, record["id"], _example(record, labelled, path, line))
                for line, record in table.records(text, path, header, quoted=quoted)
            ]
        except InputError as error:
            errors.append(error)
        else:
            if not found_rows:
                raise InputError("the file has a header but no examples", path)
            examples = _first_by_id(found_rows, path)
            for line, _, example in found_rows:
                if example != examples.get(example.id, example):
                    raise InputError(f"another example already has the ID {example.id}", path, line)
            return list(examples.values())
    raise max(errors, key=lambda e: (e.line or 0, not isinstance(e, table.QuotingError)))


def read_answers(path: Path) -> dict[str, GapAnswer]:
    """Read answers by ID, from any of the three files."""
    kind = gap_file_kind(path)
    if kind == EXAMPLES:
        labels = ((example.id, example.label) for example in read_examples(path))
        return {name: GapAnswer.choosing(label) for name, label in labels if label is not None}
    text = read_text(path)
    if header := table.find_header(text, _KAGGLE_COLUMNS):
        return _first_by_id(_probabilities(text, path, header), path)
    if header := table.find_header(text, _ANSWER_COLUMNS):
        records = table.records(text, path, header)
        rows = ((line, [record[name] for name in _ANSWER_COLUMNS]) for line, record in records)
        return _first_by_id(_decisions(rows, path), path)
    if row := _TWO_DECISIONS.search(text) or _ONE_DECISION.match(text):
        return _first_by_id(_decisions(table.rows(text, path, row[1], quoted=True), path), path)
    raise InputError(
        "expected GAP answers: rows of an ID and two of TRUE or FALSE, or probabilities under "
        "the header ID,A,B,NEITHER",
        path,
    )


def check_answer_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".tsv", ".csv"):
        raise InputError("GAP answers go to .tsv (official) or .csv (Kaggle)", path)


def write_answers(examples: Sequence[GapExample], answers: Sequence[GapAnswer], path: Path) -> None:
    """Write the official TSV or the Kaggle CSV, by suffix. A bare decision has probability one."""
    check_answer_suffix(path)
    kaggle = path.suffix.lower() == ".csv"
    with staged(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="," if kaggle else "\t", lineterminator="\n")
        if kaggle:
            writer.writerow(name.upper() for name in _KAGGLE_COLUMNS)
        for example, answer in zip(examples, answers, strict=True):
            decisions = [str(bool(decision)).upper() for decision in (answer.a, answer.b)]
            weights = answer.probabilities or [int(label == answer.label) for label in Label]
            writer.writerow([table.as_text(example.id), *(weights if kaggle else decisions)])


def _example(record: dict[str, str], labelled: bool, path: Path, line: int) -> GapExample:
    name = table.from_text(record["id"].strip())
    if not name:
        raise InputError("the row has no ID", path, line)
    try:
        a, b, pronoun = (_span(record, column) for column in ("A", "B", "Pronoun"))
        if (word := record["pronoun"].strip()).lower() not in FEMININE + MASCULINE:
            raise ValueError(f"the pronoun {word!r} is none of {', '.join(FEMININE + MASCULINE)}")
        return GapExample(name, record["text"], a, b, pronoun, _label(record) if labelled else None)
    except ValueError as error:
        raise InputError(f"{name}: {error}", path, line) from None


def _span(record: dict[str, str], column: str) -> Span:
    text, words = record["text"], record[column.lower()].strip()
    offset = record[f"{column.lower()}-offset"].strip()
    if not words:
        raise ValueError(f"{column} is empty")
    # A spreadsheet may show 1012 as 1,012, 1012.00 or 1.012E+03. The text confirms the reading.
    try:
        number = float(re.sub(r"[.,'\s](?=\d{3}\b)", "", offset).replace(",", "."))
    except ValueError:
        number = math.nan
    if not (number.is_integer() and number >= 0):
        raise ValueError(f"{column}-offset must be a whole number from 0, not {offset!r}")
    start, end = int(number), int(number) + len(words)
    if text[start:end] != words:
        raise ValueError(f"{column}-offset {start} points at {text[start:end]!r}, not {words!r}")
    if text[start - 1 : start].isalpha() or text[end : end + 1].isalpha():
        raise ValueError(f"{column}-offset {start} points at {words!r} inside a longer word")
    return start, end


def _label(record: dict[str, str]) -> Label:
    a, b = (_LABELS.get(record[column].strip().lower()) for column in ("a-coref", "b-coref"))
    if a is None or b is None:
        found = f"{record['a-coref']!r} and {record['b-coref']!r}"
        raise ValueError(f"A-coref and B-coref must be TRUE or FALSE, not {found}")
    if a and b:
        raise ValueError("A-coref and B-coref are both TRUE")
    return GapAnswer(a, b).label


def _decisions(rows: Iterable[table.Row], path: Path) -> Iterator[tuple[int, str, GapAnswer]]:
    for line, (name, *cells) in rows:
        if name.strip().lower() in _DECISIONS:
            cause = f"the row starts with {name!r}, but the columns are ID, A-coref and B-coref"
            raise InputError(f"{cause}, unless a header names them", path, line)
        if table.column_name(name) != "id":
            a, b, *_ = (_DECISIONS.get(cell.strip().lower()) for cell in [*cells, "", ""])
            yield line, name, GapAnswer(a, b)


def _probabilities(
    text: str, path: Path, header: table.Header
) -> Iterator[tuple[int, str, GapAnswer]]:
    for line, record in table.records(text, path, header):
        cells = [record[label.name.lower()].strip() for label in Label]
        try:
            weights = [_number(cell) for cell in cells]
        except ValueError:
            weights = [math.nan]
        if not (min(weights) >= 0 and 0 < sum(weights) < math.inf):
            cause = f"A, B and NEITHER must be numbers from 0, not all zero; found {cells}"
            raise InputError(cause, path, line)
        yield line, record["id"], GapAnswer.weighing(weights)


def _number(cell: str) -> float:
    value = float(cell.removesuffix("%").replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def _first_by_id(found: Iterable[tuple[int, str, Value]], path: Path) -> dict[str, Value]:
    """Keep the first row of a repeated ID, as the official scorer does."""
    values: dict[str, Value] = {}
    repeats = []
    for line, cell, value in found:
        name = table.from_text(cell.strip())
        if name in values:
            repeats.append((line, name))
        values.setdefault(name, value)
    if repeats:
        message = "%s:%d: the ID %r is repeated; only an ID's first row counts (%d ignored)"
        log.warning(message, path, *repeats[0], len(repeats))
    return values
