"""The kinds that make words unseen, by spelling them backwards."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from datamodules.document import Document
from datamodules.language.mention_types import typed
from datamodules.perturbations.affixes import affixes_in
from datamodules.perturbations.edits import Edit, Phrase
from datamodules.perturbations.words import Words, in_case_of, tagged


def names(documents: Sequence[Document]) -> list[list[Edit]]:
    texts = tagged(typed(documents))
    # A name nested in a nominal is no word of that nominal, or `Smith 's dog` would keep Smith.
    common = {words[at].casefold() for words in texts for at in words.owned_by("NOM")}

    def name_parts(words: Words) -> set[int]:
        affixes = {
            mention.start + at
            for mention in words.mentions
            if mention.mention_type == "NAM"
            for at in affixes_in(words.document.words[mention.start : mention.end + 1])
        }
        return {at for at in words.owned_by("NAM") - affixes if words[at].casefold() not in common}

    return [_reversals(words, name_parts(words)) for words in texts]


def nominals(documents: Sequence[Document]) -> list[list[Edit]]:
    return [_reversals(words, words.owned_by("NOM")) for words in tagged(typed(documents))]


def context(documents: Sequence[Document], classes: frozenset[str]) -> list[list[Edit]]:
    return [_reversals(words, words.context(classes)) for words in tagged(documents)]


def _reversals(words: Words, places: Iterable[int]) -> list[Edit]:
    return [
        Edit(range(at, at + 1), Phrase((backwards(words[at]),)), keeps_labels=True)
        for at in sorted(places)
        if words.may_change(at) and backwards(words[at]).lower() != words[at].lower()
    ]


@lru_cache(maxsize=65536)
def backwards(word: str) -> str:
    """Reverse a word's letters.

    Punctuation at either end and a possessive stay in place, and an accent stays on its letter.
    """
    letters: list[str] = []
    for character in word:
        attached = letters and unicodedata.category(character).startswith("M")
        letters.append(letters.pop() + character if attached else character)
    stem = letters[:-2] if re.search(r"\w['\u2019][sS]$", word) else letters
    inner = [at for at, letter in enumerate(stem) if letter[0].isalnum()]
    if inner:
        core = slice(inner[0], inner[-1] + 1)
        letters[core] = letters[core][::-1]
    return in_case_of(word, "".join(letters))
