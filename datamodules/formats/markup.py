"""What ACE and Rich ERE share: XML annotations that point by offset into a marked-up source."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from datamodules.document import Document, MentionType
from datamodules.errors import InputError, quoted
from datamodules.files.text import read_text
from datamodules.formats.base import Reading
from datamodules.formats.offsets import Extent, tokenise

Element = Any  # lxml's, which has no type stubs
MENTION_TYPES: dict[str, MentionType] = {"NAM": "NAM", "NOM": "NOM", "PRO": "PRO"}
MAX_SHIFT = 2
DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>", re.IGNORECASE)
_REFERENCE = re.compile(r"&(?:amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-f]{1,6});", re.IGNORECASE)


def read_xml(path: Path, root_tag: str) -> Element:
    """Return the tree, with lower-case tags.

    No entity is defined or expanded, and nothing is fetched.
    """
    from lxml import etree

    text = read_text(path)
    if (at := text.find("<!ENTITY")) >= 0:
        cause = "the XML defines entities, which no corpus does and which are never expanded"
        raise InputError(cause, path, text.count("\n", 0, at) + 1)
    # The text is decoded by now, and the encoding that it declares may no longer be true.
    text = DECLARATION.sub(lambda match: "\n" * match[0].count("\n"), text)
    parser = etree.XMLParser(resolve_entities=False, no_network=True, load_dtd=False)
    try:
        root = etree.fromstring(text.encode(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"not valid XML: {error.msg}", path, error.lineno or 1) from None
    for element in root.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2].rpartition(":")[2].lower()
    if root.tag != root_tag:
        raise InputError(f"expected <{root_tag}>, but found <{root.tag}>", path, root.sourceline)
    return root


def attribute(element: Element, name: str) -> str:
    return next((value.strip() for key, value in element.items() if key.lower() == name), "")


def offset(element: Element, name: str, path: Path) -> int:
    value = attribute(element, name)
    if not re.fullmatch("[0-9]{1,12}", value):
        cause = f"the {name} of <{element.tag}> must be a whole number, not {quoted(value)}"
        raise InputError(cause, path, element.sourceline)
    return int(value)


def child(element: Element, route: str, path: Path) -> Element:
    if (found := element.find(route)) is None:
        raise InputError(f"<{element.tag}> has no <{route}>", path, element.sourceline)
    return found


def locate(source: str, start: int, end: int, stated: str | None) -> tuple[int, int] | None:
    """Return the offsets at or just beside the given ones where the source has the stated text."""
    wanted = _comparable(stated or "")
    if end - start > 10 * len(stated or "") + 1000:
        return None
    for shift in sorted(range(-MAX_SHIFT, MAX_SHIFT + 1), key=abs):
        inside = start + shift >= 0 and start < end <= len(source) - shift
        if inside and _comparable(source[start + shift : end + shift]) == wanted:
            return start + shift, end + shift
    return None


def _comparable(text: str) -> str:
    # Twice, as an annotation may quote the source's `&amp;` and then be escaped itself.
    return "".join(_decode(_decode(text)[0])[0].split()).lower()


def check_matches(
    found: Sequence[Sequence[Extent]],
    lost: Sequence[int],
    path: Path,
    source: Path,
    reading: Reading,
) -> None:
    """Refuse a source in which most mentions were not found. `lost` has those mentions' lines."""
    kept = sum(map(len, found))
    if len(lost) > kept:
        cause = (
            f"{len(lost)} of {len(lost) + kept} mentions are not at their offsets in {source}; "
            "that file has been edited, or is another copy than the annotated one"
        )
        raise InputError(cause, path, lost[0])
    for line in lost:
        reading.losses.add(
            "mention(s) are not at their offsets in the source and were dropped", path, line
        )


def to_document(
    text: str,
    chains: Sequence[Sequence[Extent]],
    path: Path,
    reading: Reading,
    *,
    breaks: Sequence[int],
    turns: Sequence[tuple[int, str]],
) -> Document:
    """Tokenise a text with offsets in which `&amp;` is still five characters."""
    plain, moved = _decode(text)

    def move(extent: Extent) -> Extent:
        head = extent.head and (moved(extent.head[0]), moved(extent.head[1]))
        return replace(extent, start=moved(extent.start), end=moved(extent.end), head=head)

    return tokenise(
        plain,
        [list(map(move, extents)) for extents in chains],
        path,
        reading,
        breaks=list(map(moved, breaks)),
        turns=[(moved(at), " ".join(_decode(name)[0].split()) or "-") for at, name in turns],
    )


def _decode(text: str) -> tuple[str, Callable[[int], int]]:
    """Return the text with its character references decoded, and where each old offset now lies."""
    ends, saved = [0], [0]

    def character(match: re.Match[str]) -> str:
        decoded = html.unescape(match[0].lower())
        ends.append(match.end())
        saved.append(saved[-1] + len(match[0]) - len(decoded))
        return decoded

    return _REFERENCE.sub(character, text), lambda at: at - saved[bisect_right(ends, at) - 1]
