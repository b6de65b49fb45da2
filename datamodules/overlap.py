"""Tells one text from another, whatever its name and format."""

import hashlib
import re
import unicodedata

from datamodules.document import Document
from datamodules.gap_example import GapExample

MIN_WORDS = 20
"""Shorter texts repeat by chance."""
_WORD = re.compile(r"\w+|\S")
_NOT_LETTERS = re.compile(r"-[lr][rsc]b-|[\W_]")


def text_digest(example: Document | GapExample) -> str | None:
    """Of the letters and digits alone, as tools change spaces, case, quotes and brackets.

    None for a short text. Saved models hold these digests, so the recipe must stay as it is.
    """
    words = example.words if isinstance(example, Document) else _WORD.findall(example.text)
    if len(words) < MIN_WORDS:
        return None
    text = " ".join(example.words) if isinstance(example, Document) else example.text
    letters = _NOT_LETTERS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return hashlib.sha256(letters.encode()).hexdigest()[:16] if letters else None
