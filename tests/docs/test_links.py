"""The manual's links, resolved as GitHub resolves them."""

import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import CHANGELOG, DOCS, README, blocks


def anchors(page):
    tokens, found = blocks(page), set()
    for opening, heading in pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            anchor = slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{slug}-{repeats}"
            found.add(anchor)
    return found


def relative_links(page):
    """Each link or image as written, with the file and the anchor that it names."""
    for part in (part for block in blocks(page) for part in block.children or ()):
        link = part.attrGet("href") or part.attrGet("src")
        if link and not (url := urlsplit(link)).scheme:
            target = page.parent / unquote(url.path) if url.path else page
            yield link, target.resolve(), unquote(url.fragment)


def broken_links(page):
    return [
        link
        for link, target, anchor in relative_links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


@pytest.mark.parametrize("page", [README, CHANGELOG, *DOCS], ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    assert {CHANGELOG, *DOCS} - {target for _, target, _ in relative_links(README)} == set()


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# Who's `in`, and why?\n## Twice\n## Twice\n```\n# code\n[no link](c.md)\n```\n"
        "[a](#whos-in-and-why) [b](a.md#twice-1) [c](https://example.org/#x) [d](#code)\n\n"
        "| table |\n| --- |\n| [e](b.md) ![f](b.png) [g](a.md#twice-2) |\n"
    )
    assert broken_links(page) == ["#code", "b.md", "b.png", "a.md#twice-2"]
