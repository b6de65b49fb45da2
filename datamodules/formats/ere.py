"""Rich ERE, as KBP's corpora use it: offsets count every character of the source, tags included."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from datamodules.document import Document
from datamodules.errors import InputError
from datamodules.files.text import read_text
from datamodules.formats import markup
from datamodules.formats.base import Format, Reading
from datamodules.formats.markup import Element, attribute, child
from datamodules.formats.offsets import Extent

SOURCE_SUFFIXES = (".cmp.txt", ".mp.txt", ".txt", ".xml")
MAX_QUOTE_DEPTH = 256
_TAG = re.compile(r"<([/?!]?[A-Za-z-][\w-]*+)[^<>]*>")
_AUTHOR = re.compile(r"""\b(?:orig_)?author\s*=\s*(["'])([^"<>]*?)\1""", re.IGNORECASE)


@dataclass
class _Fit:
    """The annotations laid over one reading of one source."""

    source: Path
    text: str
    chains: list[list[Extent]] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)


def read(path: Path, reading: Reading) -> Iterator[Document]:
    root = markup.read_xml(path, "deft_ere")
    name = re.sub(r"(?i)(\.rich_ere)?\.[a-z]+$", "", path.name)
    stated = attribute(root, "doc_id")
    # A release may hold two copies of a source with different offsets: the mentions tell which.
    fits = []
    for source in _sources(path, (name, stated), reading):
        for text in _readings(source):
            fits.append(_fit(root, path, _Fit(source, text), reading))
            if not fits[-1].lost:
                break
    if not fits:
        suffixes = ", ".join(SOURCE_SUFFIXES)
        raise InputError(
            f"found no source text {name} ({suffixes}); unpack the source release too", path
        )
    best = min(fits, key=lambda fit: len(fit.lost))
    markup.check_matches(best.chains, best.lost, path, best.source, reading)

    excerpt = not best.source.name.lower().startswith(f"{name.lower()}.")
    extents = list(chain.from_iterable(best.chains))
    text, breaks, turns = _hide_markup(best.text, extents, excerpt, path, reading)
    document = markup.to_document(text, best.chains, path, reading, breaks=breaks, turns=turns)
    forum = attribute(root, "source_type").lower() == "multi_post" or bool(turns)
    yield replace(document, name=name, genre="df" if forum else "nw")


def _sources(path: Path, stems: Sequence[str], reading: Reading) -> list[Path]:
    """Find source texts: beside the annotations, in a `source` above, or in the folder read."""
    names = [stem + suffix for stem in stems if stem for suffix in SOURCE_SUFFIXES]
    names = [name for name in names if Path(name).name == name and len(name.encode()) < 256]
    parents = path.absolute().parents
    above = [folder / "source" for folder in parents[:3]]
    folders = [path.parent, *(folder / parents[0].name for folder in above), *above]
    nearby = (folder / name for folder in folders for name in names)
    elsewhere = (found for name in names for found in reading.neighbours.get(name.lower(), ()))
    found = {file.resolve(): file for file in chain(elsewhere, filter(Path.is_file, nearby))}
    found.pop(path.resolve(), None)
    return sorted(found.values(), key=lambda file: file.parent.name != parents[0].name)


def _readings(source: Path) -> list[str]:
    """Yield each way to count offsets: with or without carriage returns and the XML declaration."""
    texts = [read_text(source), read_text(source, keep_newlines=True)]
    return list(dict.fromkeys(texts + [markup.DECLARATION.sub("", t).lstrip() for t in texts]))


def _fit(root: Element, path: Path, fit: _Fit, reading: Reading) -> _Fit:
    def locate(element: Element, stated: str | None) -> tuple[int, int] | None:
        start, length = (markup.offset(element, name, path) for name in ("offset", "length"))
        return markup.locate(fit.text, start, start + length, stated)

    for entity in child(root, "entities", path).iterfind("entity"):
        fit.chains.append([])
        for mention in entity.iterfind("entity_mention"):
            extent = locate(mention, child(mention, "mention_text", path).text)
            nominal = mention.find("nom_head")
            head = extent if nominal is None else locate(nominal, nominal.text)
            if extent is None or (reading.heads and head is None):
                fit.lost.append(mention.sourceline)
                continue
            entity_type = attribute(entity, "type").upper() or None
            mention_type = markup.MENTION_TYPES.get(attribute(mention, "noun_type").upper())
            fit.chains[-1].append(
                Extent(*extent, entity_type, mention_type, head, mention.sourceline)
            )
    return fit


def _hide_markup(
    source: str, extents: Sequence[Extent], excerpt: bool, path: Path, reading: Reading
) -> tuple[str, list[int], list[tuple[int, str]]]:
    """Return the source with blanks for what is not its text, so that every offset stays as it is.

    Also where sentences must end, and where the author changes.
    """
    text, mentioned = list(source), bytearray(len(source))
    for extent in extents:
        mentioned[extent.start : extent.end] = b"\1" * (extent.end - extent.start)
    breaks: list[int] = []
    turns: list[tuple[int, str]] = []
    entered: list[tuple[int, str]] = []  # the open posts and quotes: where, and by whom
    regions: dict[str, list[tuple[int, int]]] = {"post": [], "quote": []}

    def hide(start: int, end: int) -> None:
        text[start:end] = " " * (end - start)

    for tag in _TAG.finditer(source):
        name, (start, end) = tag[1].lower(), tag.span()
        hide(start, end)
        if not (mentioned[start] and mentioned[end - 1]):  # else the tag is inside a mention
            text[start:end] = (source[at] if mentioned[at] else " " for at in range(start, end))
        if name not in ("a", "/a", "img"):
            breaks += start, end
        if name in regions and not tag[0].endswith("/>"):
            author = _AUTHOR.search(source, start, end)
            if author and name == "post":  # a mention in most posts, so a word in all of them
                text[author.start(2) : author.end(2)] = author[2]
            entered.append((start, author[2] if author else "-"))
            turns.append(entered[-1])
            if len(entered) > MAX_QUOTE_DEPTH:
                cause = (
                    f"its source nests quotes more than {MAX_QUOTE_DEPTH} deep, which is the limit"
                )
                raise InputError(cause, path)
        elif name[1:] in regions and name[0] == "/" and entered:
            regions[name[1:]].append((entered.pop()[0], end))
            turns.append((end, entered[-1][1] if entered else "-"))

    # Unannotated text would count every mention that a model finds in it as an error.
    if not any(mentioned.find(1, start, end) >= 0 for start, end in regions["quote"]):
        for start, end in regions["quote"]:
            hide(start, end)
            reading.losses.add("quoted region(s) are not annotated and were left out", path)
    if excerpt and extents:  # one of several files that each annotate a run of a thread's posts
        first, last = mentioned.find(1), mentioned.rfind(1)
        for start, end in regions["post"]:
            if end <= first or start > last:
                hide(start, end)
                reading.losses.add(
                    "post(s) lie outside an annotated excerpt and were left out", path
                )
    return "".join(text), breaks, turns


FORMAT = Format(
    title="Rich ERE",
    suffixes=(".rich_ere.xml",),
    opening=re.compile(r"\A\s*(?:<[?!][^>]*>\s*)*<deft_ere\b", re.IGNORECASE),
    read=read,
    has_heads=True,
)
