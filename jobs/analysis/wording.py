"""What two mentions can have in common: their whole string, or a content word."""

from typing import NamedTuple

from datamodules.document import Document, Span
from datamodules.language import pronouns
from datamodules.spelling import plain

# Not `will`, `may` or `can`, which in a mention are more often names and nouns.
_FUNCTION_WORDS = pronouns.PERSONAL.union(
    """a an the any every no such other own and or but nor as if than so not n't when where while
    this that these those who whom whose which what one each both either neither all some another
    of in on at to for from by with without about into onto upon over under between among through
    after before against within be am is are was were been being have has had having do does did
    would shall should could must here there \N{RIGHT SINGLE QUOTATION MARK}s""".split()  # noqa: SIM905
)


class Wording(NamedTuple):
    """A mention's string and content words, without letter case."""

    string: str
    content: frozenset[str]


def wording(document: Document, span: Span) -> Wording:
    words = list(map(plain, document.words[span[0] : span[1] + 1]))
    content = frozenset(word.casefold() for word in words if _is_content(word))
    return Wording(" ".join(words).casefold(), content)


def _is_content(word: str) -> bool:
    is_function_word = word.lower() in _FUNCTION_WORDS and word not in pronouns.ALSO_INITIALS
    return any(map(str.isalnum, word)) and not is_function_word
