"""Normalises a word's spelling for the vector tables and the parser."""

import re

TREEBANK = {
    "/.": ".",
    "/?": "?",
    "/-": "-",
    "-LRB-": "(",
    "-RRB-": ")",
    "-LSB-": "[",
    "-RSB-": "]",
    "-LCB-": "{",
    "-RCB-": "}",
}
"""How a treebank spells the words that its own notation needs."""
_DIGIT = re.compile(r"\d")


def plain(word: str) -> str:
    """Undo treebank notation, and replace half of a surrogate pair, which JSON can spell."""
    return TREEBANK.get(word, word).encode(errors="replace").decode()


def folded(word: str) -> str:
    """A word's `plain` form in lower case with every digit 0, as Clark and Manning look it up."""
    return _DIGIT.sub("0", plain(word).lower())
