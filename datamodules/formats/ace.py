"""ACE 2005: `.apf.xml` annotations, whose offsets count the `.sgm` beside them without its tags."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from datamodules.document import Document
from datamodules.files.text import read_text
from datamodules.formats import markup
from datamodules.formats.base import Format, Reading, source_beside
from datamodules.formats.markup import Element, attribute, child
from datamodules.formats.offsets import Extent

GENRES = ("bc", "bn", "cts", "nw", "un", "wl")
_TAG = re.compile(r"<(/?\w*+)[^<>]*>")


def read(path: Path, reading: Reading) -> Iterator[Document]:
    root = markup.read_xml(path, "source_file")
    name = re.sub(r"(?i)(\.apf)?\.[a-z]+$", "", path.name)
    source = source_beside(path, name, ".sgm")
    text, breaks, turns = _strip_tags(read_text(source))

    chains: list[list[Extent]] = []
    lost = []
    for entity in child(root, "document", path).iterfind("entity"):
        chains.append([])
        for mention in entity.iterfind("entity_mention"):
            extent, head = (_locate(mention, part, text, path) for part in ("extent", "head"))
            if extent is None or (reading.heads and head is None):
                lost.append(mention.sourceline)
                continue
            entity_type = attribute(entity, "type").upper() or None
            mention_type = markup.MENTION_TYPES.get(attribute(mention, "type").upper())
            chains[-1].append(Extent(*extent, entity_type, mention_type, head, mention.sourceline))
    markup.check_matches(chains, lost, path, source, reading)

    folders = [folder.name.lower() for folder in path.absolute().parents[:2]]
    document = markup.to_document(text, chains, path, reading, breaks=breaks, turns=turns)
    yield replace(document, name=name, genre=next((f for f in folders if f in GENRES), None))


def _locate(mention: Element, part: str, text: str, path: Path) -> tuple[int, int] | None:
    characters = child(mention, f"{part}/charseq", path)
    start, last = (markup.offset(characters, edge, path) for edge in ("start", "end"))
    return markup.locate(text, start, last + 1, characters.text)


def _strip_tags(source: str) -> tuple[str, list[int], list[tuple[int, str]]]:
    """Return the text, the offsets of its tags, and those at which its speaker changes."""
    pieces: list[str] = []
    breaks: list[int] = []
    turns: list[tuple[int, str]] = []
    position, length = 0, 0
    for tag in _TAG.finditer(source):
        piece, name = source[position : tag.start()], tag[1].lower()
        if name in ("/speaker", "/poster"):
            turns.append((length, piece))
        pieces.append(piece)
        position, length = tag.end(), length + len(piece)
        breaks.append(length)
        if name in ("/turn", "/post"):
            turns.append((length, "-"))
    return "".join(pieces) + source[position:], breaks, turns


FORMAT = Format(
    title="ACE",
    suffixes=(".apf.xml",),
    opening=re.compile(r"\A\s*(?:<[?!][^>]*>\s*)*<source_file\b", re.IGNORECASE),
    read=read,
    has_heads=True,
)
