"""From character offsets to words, splitting a token where a mention starts or ends inside it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from datamodules.chains import in_order
from datamodules.document import Document, Mention, MentionType
from datamodules.formats.base import Reading, cut
from datamodules.text import encodable

_PARAGRAPH_BREAK = re.compile(r"\n[ \t\r]*\n|\r[ \t]*\r(?![\r\n])")
# spaCy's time is quadratic in a run with no space, and no word is this long.
_RUN = re.compile(r"\S{1,200}")
# spaCy cuts at a dash only between letters, and would leave "said.--She" one word.
_PROSE_RUN = re.compile(r"\u2014{1,200}|-{2,200}|(?:(?!--)[^\s\u2014]){1,200}")
_LOOSE_ACCENTS = re.compile(r"(?<=\w)[\u0300-\u036f]+")
_MOST_STRINGS = 500_000
_OPENERS = set("\"'([\u201c\u2018\u00ab")


@dataclass(frozen=True)
class Extent:
    """A mention as characters `start` up to, and not including, `end`."""

    start: int
    end: int
    entity_type: str | None = None
    mention_type: MentionType | None = None
    head: tuple[int, int] | None = None
    line: int | None = None
    """Where its file states it."""


def tokenise(
    text: str,
    chains: Sequence[Sequence[Extent]],
    path: Path,
    reading: Reading,
    *,
    breaks: Sequence[int] = (),
    turns: Sequence[tuple[int, str]] = (),
) -> Document:
    """A document with no name yet. Its words are the same whether mentions are extents or heads.

    A sentence also ends at a blank line and at each of `breaks`, but never inside a mention.
    Each of `turns` is an offset, in order, and who speaks from there on.
    """
    extents = list(chain.from_iterable(chains))
    breaks = sorted({*breaks, *(match.end() for match in _PARAGRAPH_BREAK.finditer(text))})
    edges = {at for extent in extents for at in (extent.start, extent.end, *(extent.head or ()))}
    tokens, sentence_offsets = _segment(text)
    tokens = list(_split(tokens, sorted(edges.union(breaks))))
    starts, ends = [start for start, _ in tokens], [end for _, end in tokens]

    def covered(start: int, end: int) -> range:
        return range(bisect_left(starts, start), bisect_right(ends, end))

    def mentions(extents: Sequence[Extent]) -> Iterator[Mention]:
        for extent in extents:
            words, head = covered(extent.start, extent.end), covered(*extent.head or (0, 0))
            words = head if reading.heads and head else words
            if words:
                last = head[-1] if head and head[-1] in words else None
                yield Mention(words[0], words[-1], extent.entity_type, extent.mention_type, last)
            else:
                reading.losses.add("mention(s) cover no word and were dropped", path, extent.line)

    first_words = sorted({bisect_left(starts, at) for at in (*sentence_offsets, *breaks)})
    spans = [covered(extent.start, extent.end) for extent in extents]
    turn_starts = [offset for offset, _ in turns]
    names = ["-", *(name for _, name in turns)]
    return Document(
        name="",
        sentences=cut([text[start:end] for start, end in tokens], _outside(first_words, spans)),
        chains=in_order(map(mentions, chains)),
        speakers=tuple(names[bisect_right(turn_starts, at)] for at in starts) if turns else None,
    )


def split_text(text: str) -> tuple[tuple[str, ...], ...]:
    """Raw text as sentences of words, each word a slice of it."""
    # spaCy cuts no full stop off an accent that is a character of its own, so it is shown none.
    accents = (at for match in _LOOSE_ACCENTS.finditer(text) for at in range(*match.span()))
    gaps = [at - earlier for earlier, at in enumerate(accents)]

    def restored(offset: int) -> int:
        return offset + bisect_right(gaps, offset)

    tokens, sentence_offsets = _segment(_LOOSE_ACCENTS.sub("", text), _PROSE_RUN)
    tokens = [(restored(start), restored(end)) for start, end in tokens]
    return sentences_of(text, tokens, map(restored, sentence_offsets))


def sentences_of(
    text: str, tokens: Sequence[tuple[int, int]], sentence_offsets: Iterable[int]
) -> tuple[tuple[str, ...], ...]:
    """Sentences start at those offsets and after blank lines, and keep their opening quotes."""
    words, starts = [text[start:end] for start, end in tokens], [start for start, _ in tokens]
    first_words = set()
    for offset in (*sentence_offsets, *(match.end() for match in _PARAGRAPH_BREAK.finditer(text))):
        word = bisect_left(starts, offset)
        while (
            0 < word < len(words)
            and words[word - 1] in _OPENERS
            and tokens[word - 1][1] == starts[word]
        ):
            word -= 1
        first_words.add(word)
    return cut(words, sorted(first_words))


def _segment(
    text: str, unbroken: re.Pattern[str] = _RUN
) -> tuple[list[tuple[int, int]], list[int]]:
    """Each token's offsets, and the offsets at which sentences start."""
    runs = list(unbroken.finditer(text))
    # One space between runs, so that how a file wraps its lines changes nothing.
    spaced = encodable(" ".join(run[0] for run in runs))
    offsets = list(chain.from_iterable(range(run.start(), run.end() + 1) for run in runs))
    tokenizer, sentencizer = _pipeline()
    parsed = sentencizer(tokenizer(spaced))
    if len(tokenizer.vocab.strings) > _MOST_STRINGS:  # spaCy keeps every word that it has met
        _pipeline.cache_clear()
    tokens = [(offsets[token.idx], offsets[token.idx] + len(token)) for token in parsed]
    return tokens, [offsets[token.idx] for token in parsed if token.is_sent_start]


@cache
def _pipeline() -> tuple[Any, Any]:
    """Rules alone, so that a corpus's words never depend on which trained model is installed."""
    import spacy

    english = spacy.blank("en")
    return english.tokenizer, english.add_pipe("sentencizer")


def _split(tokens: list[tuple[int, int]], edges: list[int]) -> Iterator[tuple[int, int]]:
    for start, end in tokens:
        yield from pairwise(
            [start, *edges[bisect_right(edges, start) : bisect_left(edges, end)], end]
        )


def _outside(first_words: list[int], spans: list[range]) -> list[int]:
    """Those of the sentence starts that would cut no span in two."""
    pending = sorted(filter(None, spans), key=lambda span: -span.start)
    kept, reach = [], 0
    for word in first_words:
        while pending and pending[-1].start < word:
            reach = max(reach, pending.pop().stop)
        if word >= reach:
            kept.append(word)
    return kept
