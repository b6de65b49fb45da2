"""Raw text as words and sentences, by spaCy's rules."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any

from datamodules.document import cut
from datamodules.errors import InputError
from datamodules.files.text import encodable
from datamodules.language.english import ENGLISH, looks_foreign, warn_once

PARAGRAPH_BREAK = re.compile(r"\n[ \t\r]*\n|\r[ \t]*\r(?![\r\n])")
# spaCy's time is quadratic in a run with no space, and no word is this long.
_RUN = re.compile(r"\S{1,200}")
# spaCy cuts at a dash only between letters, and would leave "said.--She" one word.
_PROSE_RUN = re.compile(r"\u2014{1,200}|-{2,200}|(?:(?!--)[^\s\u2014]){1,200}")
_LOOSE_ACCENTS = re.compile(r"(?<=\w)[\u0300-\u036f]+")
# spaCy would leave "Lind.[2" one word, and so miss the end of its sentence.
_FOOTNOTE_MARK = re.compile(
    r"(?:(?<=\S)|(?<=\S )(?=\[\d))"
    r"\[(?:\^?\d[\d,;\u2013 -]{0,20}|[a-z]|[ivx]{1,4}"
    r"|(?:note|nb|n) \d+|[a-z ]{1,30}(?: needed|\?))\]"
    r"|(?<=[.,;:!?\"\u201d])[\u00b9\u00b2\u00b3\u2070\u2074-\u2079]+",
    re.IGNORECASE,
)
_MARK_WORD = re.compile(r"\w+|\S")
_MOST_STRINGS = 500_000
_OPENERS = set("\"'([\u201c\u2018\u00ab")


def split_text(text: str, language: str | None = None) -> tuple[tuple[str, ...], ...]:
    """Split raw text into sentences of words, each word a slice of it."""
    marks = [
        word.span()
        for mark in _FOOTNOTE_MARK.finditer(text)
        for word in _MARK_WORD.finditer(text, *mark.span())
    ]
    prose = _FOOTNOTE_MARK.sub(lambda mark: " " * len(mark[0]), text)
    # spaCy cuts no full stop off an accent that is a character of its own, so it is shown none.
    accents = (at for match in _LOOSE_ACCENTS.finditer(prose) for at in range(*match.span()))
    gaps = [at - earlier for earlier, at in enumerate(accents)]

    def restored(offset: int) -> int:
        return offset + bisect_right(gaps, offset)

    tokens, sentence_offsets = segment(_LOOSE_ACCENTS.sub("", prose), _PROSE_RUN, language)
    tokens = sorted([*marks, *((restored(start), restored(end)) for start, end in tokens)])
    return sentences_of(text, tokens, map(restored, sentence_offsets))


def sentences_of(
    text: str, tokens: Sequence[tuple[int, int]], sentence_offsets: Iterable[int]
) -> tuple[tuple[str, ...], ...]:
    """Group tokens into sentences, which start at those offsets and after blank lines.

    A sentence keeps its opening quotes.
    """
    words, starts = [text[start:end] for start, end in tokens], [start for start, _ in tokens]
    first_words = set()
    for offset in (*sentence_offsets, *(match.end() for match in PARAGRAPH_BREAK.finditer(text))):
        word = bisect_left(starts, offset)
        while (
            0 < word < len(words)
            and words[word - 1] in _OPENERS
            and tokens[word - 1][1] == starts[word]
        ):
            word -= 1
        first_words.add(word)
    return cut(words, sorted(first_words))


def segment(
    text: str, unbroken: re.Pattern[str] = _RUN, language: str | None = None
) -> tuple[list[tuple[int, int]], list[int]]:
    """Each token's offsets, and the offsets at which sentences start."""
    runs = list(unbroken.finditer(text))
    # One space between runs, so that how a file wraps its lines changes nothing.
    spaced = encodable(" ".join(run[0] for run in runs))
    offsets = list(chain.from_iterable(range(run.start(), run.end() + 1) for run in runs))
    if language is None and looks_foreign(run[0] for run in runs):
        warn_once(
            "some text does not look like English, but English rules cut it into words;"
            " for raw text, name the language with `predict --language`"
        )
    tokenizer, sentencizer = _pipeline(language or ENGLISH)
    parsed = sentencizer(tokenizer(spaced))
    if len(tokenizer.vocab.strings) > _MOST_STRINGS:  # spaCy keeps every word that it has met
        _pipeline.cache_clear()
    tokens = [(offsets[token.idx], offsets[token.idx] + len(token)) for token in parsed]
    return tokens, [offsets[token.idx] for token in parsed if token.is_sent_start]


@cache
def _pipeline(language: str) -> tuple[Any, Any]:
    """A language's tokenizer and sentence splitter.

    They use rules alone, so that a corpus's words never depend on which trained model is installed.
    """
    import spacy

    try:
        rules = spacy.blank(language)
    except ImportError as error:  # also where a tokenizer, such as Japanese's, needs a package
        cause = f"spaCy has no rules for the language {language!r} here"
        raise InputError(f"{cause}; the code xx cuts at spaces and punctuation. {error}") from None
    return rules.tokenizer, rules.add_pipe("sentencizer")
