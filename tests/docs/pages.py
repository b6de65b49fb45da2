"""The manual's pages, and the examples on them."""

import shlex
from itertools import zip_longest

from markdown_it import MarkdownIt

from tests.commands import ROOT

README, CHANGELOG = ROOT / "README.md", ROOT / "CHANGELOG.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))


def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page, language):
    """Each block of code, with the `text` block directly after it, which is its output."""
    tokens = blocks(page)
    return [
        (block.content, after.content if after and after.info == "text" else "")
        for block, after in zip_longest(tokens, tokens[1:])
        if block.info == language
    ]


def command_lines(script):
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", "").splitlines())
    return list(filter(None, lines))
