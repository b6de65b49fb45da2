"""Detects text that is not English, for the features that work only in English."""

import logging
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice

from datamodules.document import Document
from datamodules.errors import InputError, quoted

ENGLISH = "en"
# Common in any English text, and seldom words of another language.
_COMMON = frozenset(
    """the and to that with it you she his they this are have from which not
    be or but at by were had what there""".split()  # noqa: SIM905
)
_LEAST_WORDS, _SAMPLE, _LEAST_SHARE = 50, 2000, 0.02
_LAST_LATIN = "\u024f"


def language_code(text: str) -> str:
    """Normalise a language code: `pt` for `pt`, `PT` or `pt-BR`."""
    if not (code := re.fullmatch(r"([a-z]{2,3})(?:[-_]\w+)?", text.strip().lower())):
        raise InputError(f"a language is a code such as en, es or ru, not {quoted(text)}")
    return code[1]


def looks_foreign(words: Iterable[str]) -> bool:
    """Whether the words seem not to be English.

    A short text never does. Letters are counted too, for scripts that have no spaces between words.
    """
    opening = list(islice(words, _SAMPLE))
    letters = "".join(filter(str.isalpha, "".join(opening)[:_SAMPLE]))
    if len(letters) >= _LEAST_WORDS and 2 * sum(c > _LAST_LATIN for c in letters) > len(letters):
        return True
    sample = [word.lower() for word in filter(str.isalpha, opening)]
    common = sum(word in _COMMON for word in sample)
    return len(sample) >= _LEAST_WORDS and common < _LEAST_SHARE * len(sample)


def is_foreign(document: Document) -> bool:
    return document.language != ENGLISH if document.language else looks_foreign(document.words)


def require_english(documents: Sequence[Document], what: str) -> None:
    """Refuse a document whose stated language is not English.

    One that only looks foreign gets a warning.
    """
    for document in filter(is_foreign, documents):
        if document.language:
            cause = f"{what} is for English only, and the text's language is {document.language}"
            raise InputError(cause)
        warn_once(f"{what} is for English only, and some text does not look like English")


@cache
def warn_once(message: str) -> None:
    logging.getLogger("corefgrid").warning(message)
