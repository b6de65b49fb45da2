"""A word as the vector tables and the parser know it."""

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
    """With no treebank notation, and no half of a surrogate pair, which JSON can spell."""
    return TREEBANK.get(word, word).encode(errors="replace").decode()


def folded(word: str) -> str:
    """Also in lower case and with every digit 0, as Clark and Manning look words up."""
    return _DIGIT.sub("0", plain(word).lower())
