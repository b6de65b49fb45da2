"""CoNLL-U with CorefUD's `Entity` brackets, as CorefUD, GUM and OntoGUM ship it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from urllib.parse import quote, unquote

from datamodules.chains import in_order
from datamodules.document import Document, Mention, cut
from datamodules.errors import InputError, quoted
from datamodules.files.text import read_rows
from datamodules.formats.base import Format, Losses, Reading, genre_of, made_name
from datamodules.formats.brackets import OpenBrackets, bracket_cells
from datamodules.formats.escapes import escape, unescape

FIELDS = "eid-etype-head-other"
_NEWDOC = re.compile(r"newdoc(?:[ \t]+id)?")
_ID = re.compile(r"([0-9]{1,9})(?:([-.])[0-9]+)?")
_MISC = re.compile(r"(?:^|\|)(entity|speaker)=([^|]*)", re.IGNORECASE)
_BRACKET = re.compile(r"(\(?)([^()]+)(\)?)")
_PIECE = re.compile(r"(.*)\[([0-9]{1,4})/([0-9]{1,4})\]")  # e5[1/2], of a discontinuous mention
_LOOSE_SPACE = r"^\s|\s$|(?<=\s)\s|[^\S ]"  # a value may hold single spaces


def read(path: Path, reading: Reading) -> Iterator[Document]:
    fields, earlier = FIELDS.split("-"), 0
    draft = _Draft(path, reading)
    lines = read_rows(path)
    if reading.role and any(lines) and not any("entity" in line.lower() for line in lines):
        raise InputError("this CoNLL-U has no coreference: no global.Entity and no Entity", path)
    for number, line in enumerate(lines, 1):
        line = line.strip(" \t")
        if not line.startswith("#"):
            if line:
                draft.add_row(_cells(line, path, number), fields, number)
            continue
        name, _, value = line[1:].partition("=")
        name, value = name.strip().lower(), value.strip()
        if _NEWDOC.fullmatch(name):
            if draft.declared or draft.words:
                yield draft.finish(earlier)
                earlier += 1
            draft = _Draft(path, reading, name=value, declared=True)
        elif name == "global.entity":
            fields = value.lower().split("-")
            if not {"eid", "grp"} & set(fields):
                raise InputError("global.Entity names no 'eid' or 'GRP' field", path, number)
        elif name == "speaker":
            draft.next_speaker = unescape(value) if value else "-"
        elif name == "meta::genre":
            draft.genre = unescape(value)
        elif name == "meta::part" and re.fullmatch("[0-9]{1,9}", value):
            draft.part = int(value)
    if draft.declared or draft.words:
        yield draft.finish(earlier)


def _cells(line: str, path: Path, number: int) -> list[str]:
    cells = line.split("\t")
    if len(cells) != 10 and len(line.split()) == 10:
        cells = line.split()
    if len(cells) != 10:
        cause = f"a CoNLL-U row has 10 columns with tabs between, but this has {len(cells)}"
        raise InputError(cause, path, number)
    return [cell.strip(" ") for cell in cells] if " " in line else cells


@dataclass
class _Opened:
    """A mention in nodes, which are words and empty nodes, as `head` counts both."""

    chain: str
    fields: dict[str, str]
    first: int
    pieces: list[range] = field(default_factory=list)


@dataclass
class _Draft:
    """A document, as far as it has been read."""

    path: Path
    reading: Reading
    name: str = ""
    declared: bool = False
    part: int = 0
    genre: str | None = None
    next_speaker: str = "-"
    speaker: str = "-"
    last_id: int = 0
    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    speakers: list[str] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    words_before: list[int] = field(default_factory=lambda: [0])
    """For each node, and for the one to come."""
    chains: dict[str, list[Mention]] = field(default_factory=lambda: defaultdict(list))
    unfinished: dict[str, list[tuple[int, _Opened]]] = field(default_factory=dict)
    """Discontinuous mentions, by the label of the piece that they await."""

    def __post_init__(self) -> None:
        self.pending: OpenBrackets[_Opened] = OpenBrackets(self.path)

    def add_row(self, cells: list[str], fields: list[str], line: int) -> None:
        if not (node := _ID.fullmatch(cells[0])):
            raise InputError(f"{quoted(cells[0])} is not a word's number", self.path, line)
        misc = {name.lower(): value for name, value in _MISC.findall(cells[9])}
        if node[2] == "-":  # a multiword token, whose words follow
            if "entity" in misc:
                raise InputError("Entity belongs on a word, not on a range", self.path, line)
            return
        if not node[2]:
            self._add_word(int(node[1]), cells, misc, line)
        self.words_before.append(len(self.words))
        if "entity" in misc:
            self._add_brackets(misc["entity"], fields, line)

    def _add_word(self, number: int, cells: list[str], misc: dict[str, str], line: int) -> None:
        if number == 1:  # surer than a blank line, which an editor may add or remove
            self.starts.append(len(self.words))
            self.speaker, self.next_speaker = self.next_speaker, "-"
        elif number != self.last_id + 1:
            raise InputError(f"word {number} follows word {self.last_id}", self.path, line)
        self.last_id = number
        self.words.append(unescape(cells[1]))
        tag = cells[3] if cells[4] == "_" else cells[4]
        self.tags.append("-" if tag == "_" else unescape(tag))
        self.speakers.append(unescape(misc["speaker"]) if "speaker" in misc else self.speaker)

    def _add_brackets(self, value: str, fields: list[str], line: int) -> None:
        brackets = _BRACKET.findall(value)
        if "".join(map("".join, brackets)) != value or not all(b[0] or b[2] for b in brackets):
            raise InputError(f"cannot read the brackets {quoted(value)}", self.path, line)
        node = len(self.words_before) - 2
        for opens, body, closes in brackets:
            stated = dict(zip(fields, body.split("-"), strict=False))
            # A closing bracket holds the id alone, but in old GUM it repeats the fields.
            label = stated.get("eid") or stated.get("grp") or body
            if opens:
                self.pending.open(label, _Opened(label, stated, node), line)
            if closes:
                opened = self.pending.close(label, line)
                opened.pieces.append(range(opened.first, node + 1))
                self._join_pieces(opened, line)

    def _join_pieces(self, opened: _Opened, line: int) -> None:
        if piece := _PIECE.fullmatch(opened.chain):
            chain, index, total = piece[1], int(piece[2]), int(piece[3])
            if index > 1:
                if not self.unfinished.get(opened.chain):
                    cause = f"the mention piece {quoted(opened.chain)} follows no piece {index - 1}"
                    raise InputError(cause, self.path, line)
                later, opened = opened, self.unfinished[opened.chain].pop()[1]
                opened.pieces += later.pieces
            opened.chain = chain
            if index < total:
                awaited = f"{chain}[{index + 1}/{total}]"
                self.unfinished.setdefault(awaited, []).append((line, opened))
                return
            cause = (
                "discontinuous mention(s) were read as the span from their first word to their last"
            )
            self.reading.losses.add(cause, self.path, line)
        self._add_mention(opened, line)

    def _add_mention(self, opened: _Opened, line: int) -> None:
        start = self.words_before[opened.first]
        end = self.words_before[max(piece.stop for piece in opened.pieces)] - 1
        if end < start:
            self.reading.losses.add(
                "zero mention(s) cover no word and were dropped", self.path, line
            )
            return
        entity_type = opened.fields.get("etype") or opened.fields.get("entity") or ""
        mention = Mention(start, end, unquote(entity_type) or None, head=self._head(opened))
        self.chains[opened.chain].append(mention)

    def _head(self, opened: _Opened) -> int | None:
        stated = opened.fields.get("head", "")
        place = int(stated) - 1 if re.fullmatch("[0-9]{1,9}", stated) else -1
        for piece in opened.pieces:
            if 0 <= place < len(piece):
                word = self.words_before[piece[place]]
                return word if self.words_before[piece[place] + 1] > word else None
            place -= len(piece)
        return None

    def finish(self, earlier: int) -> Document:
        self.pending.finish()
        for label, waiting in self.unfinished.items():
            if waiting:
                cause = f"the piece {quoted(label)} of this mention never comes"
                raise InputError(cause, self.path, waiting[0][0])
        name = unescape(self.name) if self.name else made_name(self.path, earlier)
        return Document(
            name=name.removesuffix(f"_{self.part}") if self.part else name,
            named=bool(self.name),
            part=self.part,
            sentences=cut(self.words, self.starts),
            chains=in_order(self.chains.values()),
            speakers=None if set(self.speakers) <= {"-"} else tuple(self.speakers),
            genre=self.genre or genre_of(name),
            tags=None if set(self.tags) <= {"-"} else tuple(self.tags),
        )


def write(documents: Iterable[Document], losses: Losses) -> Iterator[str]:
    ids, sentence_ids = (f"e{number}" for number in count(1)), count(1)  # unique in the file
    for document in documents:
        yield f"# newdoc id = {_value(document.key if document.part else document.name)}"
        yield f"# global.Entity = {FIELDS}"
        if document.part:
            yield f"# meta::part = {document.part}"
        if document.genre:
            yield f"# meta::genre = {_value(document.genre)}"
        brackets = bracket_cells(document, ids, _mention_fields, losses)
        blank = ("-",) * len(document.words)
        tags, speakers, start = document.tags or blank, document.speakers or blank, 0
        for sentence in filter(None, document.sentences):
            forms = list(map(_value, sentence))
            yield f"# sent_id = {next(sentence_ids)}"
            if speakers[start] != "-":
                yield f"# speaker = {_value(speakers[start])}"
            yield f"# text = {' '.join(forms)}"
            for at, form in enumerate(forms, start):
                misc = [f"Entity={''.join(brackets[at])}"] if at in brackets else []
                if speakers[at] != speakers[start]:
                    misc.append("Speaker=" + escape(speakers[at], r"[\s|]"))
                tag = "_" if tags[at] == "-" else escape(tags[at], r"\s|^_$")
                # There is no tree. udapi, which CorefUD's tools use, warns at each HEAD of `_`.
                yield f"{at - start + 1}\t{form}\t_\t_\t{tag}\t_\t0\t_\t_\t{'|'.join(misc) or '_'}"
            start += len(sentence)
            yield ""


def _value(text: str) -> str:
    return text if text.isalnum() else escape(text, _LOOSE_SPACE)


def _mention_fields(mention: Mention) -> str:
    entity_type = quote(mention.entity_type or "", safe="").replace("-", "%2D")
    head = "" if mention.head is None else mention.head - mention.start + 1
    return f"-{entity_type}-{head}".rstrip("-")


FORMAT = Format(
    title="CoNLL-U",
    suffixes=(".conllu",),
    opening=re.compile(
        r"^#[ \t]*(?:newdoc\b|global\.Entity\b|sent_id\b)|^1(?:\t[^\t\n]+){9}$",
        re.IGNORECASE | re.MULTILINE,
    ),
    read=read,
    write=write,
)
