"""The rows of one CoNLL-2012 document as columns, whatever parts its cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress, count, pairwise, repeat
from operator import le
from pathlib import Path

from datamodules.errors import InputError, quoted
from datamodules.formats.escapes import unescape

NUMBER, WORD, TAG, PARSE, SPEAKER, NAMED_ENTITY = 2, 3, 4, 5, 9, 10
BLANK = frozenset(("-", "_", ""))


@dataclass
class Table:
    path: Path
    lines: list[int]
    """Each row's line in the file."""
    columns: Sequence[Sequence[str]]
    """Those that every row has, then the last one, coreference, however wide each row is."""
    sentence_starts: list[int]

    def error(self, row: int, cause: str) -> InputError:
        return InputError(cause, self.path, self.lines[row])

    def optional(self, index: int, blank: frozenset[str] = BLANK) -> tuple[str, ...] | None:
        """A column with `-` for its blanks, or None if it is absent or all blank."""
        if index >= len(self.columns) - 1 or blank.issuperset(self.columns[index]):
            return None
        return tuple("-" if value in BLANK else unescape(value) for value in self.columns[index])


def read_table(body: list[str], first: int, path: Path) -> Table:
    """`body` is what lies between a document's two markers, from line `first` of its file."""
    rows: list[list[str]] = []
    if columns := _regular_columns(body):
        lines = list(compress(count(first), body))
    else:
        rows, lines = _rows(body, first, path)
        columns = [*list(zip(*rows, strict=False))[:-1], [row[-1] for row in rows]]
    table = Table(path, lines, columns if lines else [()] * 5, [])
    table.sentence_starts = _sentence_starts(table, body, first)
    for start, end in pairwise([0, *table.sentence_starts, len(lines)]) if rows else ():
        _check_widths(rows[start:end], lines[start:end], path)
    return table


def _regular_columns(body: list[str]) -> list[Sequence[str]]:
    """The common case in one split, at a third of the cost: tabs alone, and rows of one width."""
    filled = list(filter(None, body))
    widths = set(map(str.count, filled, repeat("\t")))
    text = "\t".join(filled)
    if len(widths) != 1 or " " in text or (width := widths.pop() + 1) < 5:
        return []
    cells = text.split("\t")
    columns: list[Sequence[str]] = [cells[index::width] for index in range(width)]
    return columns if all(map(all, columns[:WORD])) and any(columns[-1]) else []


def _rows(body: list[str], first: int, path: Path) -> tuple[list[list[str]], list[int]]:
    rows: list[list[str]] = []
    lines, short = [], False
    for number, line in enumerate(body, first):
        cells = split_row(line)
        if not cells or (cells[0][0] == "#" and not (len(cells) > 4 and cells[NUMBER].isdecimal())):
            continue
        if line[-1] == "\t" and (len(cells) in (2, 4) or cells[-1] == "*"):
            cells.append("")  # an empty last column, as in LitBank
        short = short if rows else len(cells) == 3  # OntoGUM: number, word, coreference
        if len(cells) != 3 if short else len(cells) < 5:
            wide = "a row holds document, part, word number and word, and ends with coreference"
            rule = "this document's rows have 3 columns" if short else wide
            raise InputError(f"cannot read {quoted(line)}: {rule}", path, number)
        rows.append(["", "", *cells] if short else cells)
        lines.append(number)
    return rows, lines


def split_row(line: str) -> list[str]:
    """Between single tabs a cell may hold spaces. Otherwise any blanks part the cells."""
    if "\t" in line:
        cells = [cell.strip(" ") for cell in line.strip("\t ").split("\t")]
        numbers = cells[1:3] if len(cells) > 3 else cells[:1]
        if len(cells) > 2 and all(map(str.isdecimal, numbers)) and " " not in cells[-1]:
            return cells
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _sentence_starts(table: Table, body: list[str], first: int) -> list[int]:
    """Word numbers that restart settle it, so a stray or a missing blank line does no harm."""
    stated = table.columns[NUMBER]
    values = {text: int(text) for text in set(stated) if text.isdecimal() and len(text) < 10}
    try:
        numbers = list(map(values.__getitem__, stated))
    except KeyError as error:
        text = error.args[0]
        raise table.error(stated.index(text), f"{quoted(text)} is not a word's number") from None
    restarts = list(compress(count(1), map(le, numbers[1:], numbers)))
    if restarts and len(values) > 1:
        return restarts
    gaps: Iterable[list[str]] = (body[a - first : b - first] for a, b in pairwise(table.lines))
    return [row for row, gap in enumerate(gaps, 1) if not all(map(str.strip, gap))]


def _check_widths(sentence: list[list[str]], lines: list[int], path: Path) -> None:
    """A row that is cut short would pass another column off as its coreference."""
    widest, other = max(zip(map(len, sentence), lines, strict=True))
    for row, line in zip(sentence, lines, strict=True):
        # LitBank leaves its last column empty, and then the `_` before it ends the row.
        if len(row) < widest - (row[-1] == "_"):
            cause = (
                f"the row has {len(row)} columns, but line {other}, in its sentence, has {widest}"
            )
            raise InputError(cause, path, line)
