"""Tells a name from other mentions by its spelling alone."""

import re
from collections.abc import Sequence

# Those that a sentence's start, or a title, makes look like names.
_PRONOUN = re.compile(
    "i|me|my|mine|we|us|ours?|you|yours?|thou|thee|thy|he|him|his|she|hers?|its?|they|them|theirs?"
    "|(my|our|your|him|her|it|them)sel(f|ves)|this|that|these|those|who|here|there|one"
)


def name_in(words: Sequence[str]) -> str | None:
    """A mention's wording if it looks like a name, which tells its entity at any distance."""
    wording = " ".join(words).casefold()
    return wording if words[-1][:1].isupper() and not _PRONOUN.fullmatch(wording) else None
