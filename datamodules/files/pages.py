"""What every HTML page shares. A page escapes its users' text and fetches nothing."""

import base64
import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeVar

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template

SUFFIXES = (".html", ".htm")
Label = TypeVar("Label")


@cache
def template(package: str, name: str) -> Template:
    """Return a package's template, which can import `page_head.html` and `page_mentions.html`."""
    loader = ChoiceLoader([PackageLoader(package, "."), PackageLoader("datamodules.files", ".")])
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters["sha256"] = _sha256
    return templates.get_template(name)


def nested(text: str, spans: Iterable[tuple[int, int, Label]]) -> Iterator[str | Label | None]:
    """Yield pieces of text, a span's label where it opens, and None where the innermost ends.

    Elements can only nest, so a span that crosses another's end is closed and reopened.
    """
    opening: dict[int, list[tuple[int, Label]]] = defaultdict(list)
    ends = set()
    for start, end, label in spans:
        if start < end:
            opening[start].append((end, label))
            ends.add(end)
    stack: list[tuple[int, Label]] = []
    done = 0
    for edge in sorted({*opening, *ends}):
        yield text[done:edge]
        done, starting = edge, opening[edge]
        while any(end == edge for end, _ in stack):
            yield None
            if (innermost := stack.pop())[0] > edge:
                starting.append(innermost)
        for entry in sorted(starting, key=lambda entry: -entry[0]):
            stack.append(entry)
            yield entry[1]
    yield text[done:]


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
