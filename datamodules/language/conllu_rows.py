"""CoNLL-U's rows, and a document's own lines as sentences of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from datamodules.document import Node
from datamodules.nodes import node_at

FIELDS = "eid-etype-head-other"
NEWDOC = re.compile(r"newdoc(?:[ \t]+id)?")
ID = re.compile(r"([0-9]{1,9})(?:([-.])([0-9]{1,9}))?")
FORM, UPOS, XPOS, HEAD, DEPS, MISC = 1, 3, 4, 6, 8, 9


def cells_of(line: str) -> list[str]:
    cells = line.split("\t")
    if len(cells) != 10 and len(line.split()) == 10:
        cells = line.split()
    return [cell.strip(" ") for cell in cells] if " " in line else cells


def comment_of(line: str) -> tuple[str, str]:
    """A comment line's name, in lower case, and its value."""
    name, _, value = line[1:].partition("=")
    return name.strip().lower(), value.strip()


def node_of(number: str, first_word: int) -> Node | None:
    """The node with this ID, or None for a multiword token's range or an invalid ID."""
    if not (match := ID.fullmatch(number)) or match[2] == "-":
        return None
    return node_at(first_word, int(match[1]), int(match[3] or 0))


def enhanced_parents(deps: str, first_word: int) -> tuple[tuple[Node, str], ...]:
    """The DEPS column, as each parent with its relation."""
    edges = (edge.partition(":") for edge in deps.split("|"))
    return tuple((node, kind) for at, _, kind in edges if (node := node_of(at, first_word)))


@dataclass
class Sentence:
    first_word: int
    comments: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    words: int = 0


def sentences_of(conllu: str) -> Iterator[Sentence]:
    """Split CoNLL-U that the reader has accepted into sentences.

    As in the reader, a word's number starts a sentence, and a blank line does not.
    """
    sentence, comments = Sentence(0), []
    for line in filter(None, (line.strip(" \t") for line in conllu.split("\n"))):
        if line.startswith("#"):
            comments.append(line)
            continue
        cells = cells_of(line)
        if sentence.words and re.fullmatch(r"0*1(-.*)?|0+\..*", cells[0]):
            yield sentence
            sentence = Sentence(sentence.first_word + sentence.words)
        sentence.comments += comments
        sentence.rows.append(cells)
        sentence.words += cells[0].isdigit()
        comments = []
    if sentence.rows:
        yield sentence
