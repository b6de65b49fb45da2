"""CoNLL-2012, and its dialects: LitBank, WinoBias, OntoGUM and GUM."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path

from datamodules.chains import in_order
from datamodules.document import Chain, Document, Mention
from datamodules.errors import InputError, quoted
from datamodules.formats.base import Format, Losses, Reading, cut, genre_of, made_name
from datamodules.formats.brackets import OpenBrackets, bracket_cells
from datamodules.formats.escapes import TREEBANK, escape, unescape
from datamodules.text import read_lines

NUMBER, WORD, TAG, PARSE, SPEAKER, NAMED_ENTITY = 2, 3, 4, 5, 9, 10
BLANK = frozenset(("-", "_", ""))
SKELETON = (
    "this is a CoNLL-2012 skeleton, with [WORD] in place of each word. Fill in the words with "
    "the shared task's skeleton2conll.sh and your copy of OntoNotes 5.0 (LDC2013T19), which "
    "writes the *_gold_conll files"
)

_MARKER = re.compile(r"#[ \t]*(begin|end)[ \t]+document\b(.*)", re.IGNORECASE)
_PART = re.compile(r";[ \t]*(?:part[ \t]*([0-9]{1,9}))?$", re.IGNORECASE)
_BRACKET = re.compile(r"\|?(\(?)([^()|*\s]+)(\)?)")
_LABEL = re.compile(r"(?:([A-Za-z]+)-)?([A-Za-z_]*[0-9]+)(?:-.*)?")  # 7, or GUM's place-7-Oslo
_ENTITY_BRACKET = re.compile(r"\(([^()*]+)|\)")


def read(path: Path, reading: Reading) -> Iterator[Document]:
    lines = read_lines(path)
    header, first, earlier = None, 0, 0
    for number, line in enumerate(lines, 1):
        marker = _MARKER.match(line.lstrip()) if "#" in line else None
        if marker is None:
            if header is None and line.strip() and not line.lstrip().startswith("#"):
                cause = f"expected '#begin document', but found {quoted(line)}"
                raise InputError(cause, path, number)
        elif marker[1].lower() == "begin":
            if header is not None:
                break
            header, first = marker[2].strip(), number
        elif header is None:
            raise InputError("'#end document' follows no '#begin document'", path, number)
        else:
            rows = _Rows.split(lines[first : number - 1], first + 1, path)
            yield _document(header, rows, made_name(path, earlier), reading)
            header, earlier = None, earlier + 1
    if header is not None:
        raise InputError("the document that begins here has no '#end document'", path, first)


@dataclass
class _Rows:
    """One document's words, each as its cells: the shared task's columns, coreference last."""

    path: Path
    cells: list[list[str]]
    lines: list[int]
    after_blank: list[int]
    """The rows that follow a blank line."""

    @classmethod
    def split(cls, lines: list[str], first: int, path: Path) -> "_Rows":
        rows = cls(path, [], [], [])
        for number, line in enumerate(lines, first):
            cells = line.rstrip("\t ").split("\t")
            if len(cells) < 6 or not cells[1] or " " in line or line[0] in "#\t":
                cells = _irregular_cells(line)
                if not cells:
                    rows.after_blank.append(len(rows.cells))
                    continue
                if cells[0][0] == "#" and not (len(cells) > 4 and cells[NUMBER].isdecimal()):
                    continue
            if line[-1] == "\t" and (len(cells) in (2, 4) or cells[-1] == "*"):
                cells.append("-")  # an empty last column, as in LitBank
            rows.cells.append(cells)
            rows.lines.append(number)
        if rows.cells and len(rows.cells[0]) == 3:  # OntoGUM: number, word, coreference
            rows.check(lambda cells: len(cells) == 3, "the document's first row has 3 columns")
            rows.cells = [["", "", *cells] for cells in rows.cells]
        rows.check(
            lambda cells: len(cells) > 4 and cells[NUMBER].isdecimal() and len(cells[NUMBER]) < 10,
            "a row holds document, part, word number and word, and ends with coreference",
        )
        return rows

    def check(self, valid: Callable[[list[str]], bool], rule: str) -> None:
        if not all(map(valid, self.cells)):
            index = next(index for index, cells in enumerate(self.cells) if not valid(cells))
            found = quoted(" ".join(self.cells[index]).strip())
            raise self.error(index, f"cannot read {found}: {rule}")

    def error(self, index: int, cause: str) -> InputError:
        return InputError(cause, self.path, self.lines[index])

    def column(self, index: int, blank: frozenset[str] = BLANK) -> tuple[str, ...] | None:
        """A column before the last, or None if some row lacks it or no row fills it."""
        if min(map(len, self.cells), default=0) <= index + 1:
            return None
        values = [cells[index] for cells in self.cells]
        if blank.issuperset(values):
            return None
        return tuple("-" if value in BLANK else unescape(value) for value in values)

    def sentence_starts(self) -> list[int]:
        """Word numbers that restart settle it, so a stray or a missing blank line does no harm."""
        numbers = [int(cells[NUMBER]) for cells in self.cells]
        restarts = [at for at in range(1, len(numbers)) if numbers[at] <= numbers[at - 1]]
        return restarts if restarts and len(set(numbers)) > 1 else self.after_blank


def _irregular_cells(line: str) -> list[str]:
    """Tabs part the columns if there are enough of them; otherwise any run of blanks does."""
    cells = [cell.strip(" ") for cell in line.strip("\t ").split("\t")]
    if len(cells) > 2 and cells[1].isdecimal() == (len(cells) > 3) and all(cells[:3]):
        return cells
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _document(header: str, rows: _Rows, fallback: str, reading: Reading) -> Document:
    part = _PART.search(header)
    name = (header[: part.start()] if part else header).strip()
    if name.startswith("(") and name.endswith(")"):
        name = name[1:-1]
    words = [cells[WORD] for cells in rows.cells]
    if words and all(word == "[WORD]" for word in words):
        raise rows.error(0, SKELETON)
    tags = rows.column(TAG)
    if tags:  # only a treebank spells brackets its own way
        words = [TREEBANK.get(word, word) for word in words]
    return Document(
        name=unescape(name) if name else fallback,
        named=bool(name),
        part=int(part[1] or 0) if part else 0,
        sentences=cut(list(map(unescape, words)), rows.sentence_starts()),
        chains=_chains(rows, reading),
        speakers=rows.column(SPEAKER),
        genre=genre_of(name or fallback),
        tags=tags,
        parses=rows.column(PARSE, BLANK | {"*"}),
        named_entities=_named_entities(rows),
    )


def _chains(rows: _Rows, reading: Reading) -> tuple[Chain, ...]:
    chains: dict[str, list[Mention]] = defaultdict(list)
    pending: OpenBrackets[tuple[int, str | None]] = OpenBrackets(rows.path)
    for index, cells in enumerate(rows.cells):
        if cells[-1] in BLANK:
            continue
        line, brackets = rows.lines[index], _brackets(cells[-1])
        if brackets is None:
            raise rows.error(index, f"the last column, {quoted(cells[-1])}, is not coreference")
        # The official scorer opens all of a word's mentions before it closes any.
        for label, entity_type, opens, closes in brackets:
            if opens and closes:
                chains[label].append(Mention(index, index, entity_type))
            elif opens:
                pending.open(label, (index, entity_type), line)
        for label, _, opens, _ in brackets:
            if not opens:
                start, entity_type = pending.close(label, line)
                chains[label].append(Mention(start, index, entity_type))
                if start == index:
                    cause = (
                        "cell(s) close and open the same chain, as in '1)|(1', and were read as "
                        "the official scorer does, with a one-word mention"
                    )
                    reading.losses.add(cause, rows.path, line)
    pending.finish()
    return in_order(chains.values())


@lru_cache(maxsize=4096)
def _brackets(cell: str) -> list[tuple[str, str | None, bool, bool]] | None:
    """Each bracket's chain, its entity type, whether it opens and whether it closes."""
    brackets, position = [], 0
    while position < len(cell):
        bracket = _BRACKET.match(cell, position)
        label = _LABEL.fullmatch(bracket[2]) if bracket and (bracket[1] or bracket[3]) else None
        if not (bracket and label):
            return None
        brackets.append((label[2], label[1], bool(bracket[1]), bool(bracket[3])))
        position = bracket.end()
    return brackets


def _named_entities(rows: _Rows) -> tuple[Mention, ...]:
    entities = []
    pending: OpenBrackets[tuple[int, str]] = OpenBrackets(rows.path)
    for index, cell in enumerate(rows.column(NAMED_ENTITY, BLANK | {"*"}) or ()):
        for entity_type in _ENTITY_BRACKET.findall(cell):
            if entity_type:
                pending.open("", (index, entity_type), rows.lines[index])
            elif not pending.depth:
                raise rows.error(index, "a named entity closes here, but none is open")
            else:
                start, entity_type = pending.close("", rows.lines[index])
                entities.append(Mention(start, index, entity_type, "NAM"))
    if pending.depth:
        raise rows.error(pending.close("", 0)[0], "a named entity opens here and never closes")
    return tuple(sorted(entities))


def write(documents: Sequence[Document], losses: Losses) -> Iterator[str]:
    for document in documents:
        name = escape(document.name, r"\s|^#")
        brackets = bracket_cells(document, map(str, count()), lambda _: "", losses)
        entities = _entity_cells(document)
        blank = ("-",) * len(document.words)
        tags, parses = document.tags or blank, document.parses or blank
        speakers = document.speakers or blank
        all_placeholders = set(document.words) == {"[WORD]"}
        yield f"#begin document ({name}); part {document.part:03}"
        places = count()
        for sentence in filter(None, document.sentences):
            for number, (word, at) in enumerate(zip(sentence, places, strict=False)):
                literal = all_placeholders or (document.tags and word in TREEBANK)
                cells = (
                    *(
                        name,
                        str(document.part),
                        str(number),
                        escape(word, "^." if literal else r"\s"),
                    ),
                    *(_optional(tags[at]), _optional(parses[at]), "-", "-", "-"),
                    *(_optional(speakers[at]), entities[at], "|".join(brackets.get(at, "-"))),
                )
                yield "\t".join(cells)
            yield ""
        yield "#end document"


def _optional(value: str) -> str:
    return value if value == "-" else escape(value, r"\s|^_$")


def _entity_cells(document: Document) -> list[str]:
    opens, closes = [""] * len(document.words), [""] * len(document.words)
    for entity in sorted(document.named_entities, key=lambda entity: -entity.end):
        opens[entity.start] += f"({escape(entity.entity_type or '')}"
        closes[entity.end] += ")"
    return [
        left + right if left and right else f"{left}*{right}"
        for left, right in zip(opens, closes, strict=True)
    ]


FORMAT = Format(
    title="CoNLL-2012",
    suffixes=(".conll", "_conll", "_skel"),
    opening=re.compile(r"^[ \t]*#[ \t]*begin[ \t]+document\b", re.IGNORECASE | re.MULTILINE),
    read=read,
    write=write,
)
