"""spaCy's tags, heads and sentences for raw text or given words. Each is parsed once and kept."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import metadata
from typing import Any, Self, TypeVar

import numpy as np

from datamodules.errors import InputError
from datamodules.files.cache import ArrayCache, digest
from datamodules.files.text import encodable

MODEL = "en_core_web_sm"
Sentences = Sequence[Sequence[str]]
Text = TypeVar("Text")
_LONGEST_SENTENCE = 1000  # words; a longer one is parsed in pieces, to bound memory


@dataclass(frozen=True)
class Parse:
    """spaCy's analysis of a text. Each field has one value a word."""

    starts: list[int]
    ends: list[int]
    pos: list[str]
    dependencies: list[str]
    entities: list[str]
    """The type of the entity that holds the word, or nothing."""
    entity_starts: list[bool]
    heads: list[int]
    """Each word's head. A sentence's root is its own head."""
    sentences: list[int]

    @classmethod
    def from_array(cls, words: np.ndarray) -> Self:
        return cls(*(words[name].tolist() for name in words.dtype.names or ()))

    def words_in(self, span: tuple[int, int]) -> list[int]:
        """The words that overlap a range of characters."""
        bounds = enumerate(zip(self.starts, self.ends, strict=True))
        return [word for word, (start, end) in bounds if start < span[1] and span[0] < end]

    def head_of(self, span: tuple[int, int]) -> int:
        """The highest word in a range of characters."""
        return self.highest(self.words_in(span))

    def highest(self, words: Sequence[int]) -> int:
        """The word nearest to the root; the last of them on a tie."""
        return min(reversed(words), key=lambda word: len(self.ancestry(word)))

    def ancestry(self, word: int) -> list[int]:
        """The path from a word up to its sentence's root."""
        path = [word]
        while self.heads[path[-1]] != path[-1]:
            path.append(self.heads[path[-1]])
        return path

    def tree_distance(self, first: int, second: int) -> int:
        """Count the edges between two words. An edge joins the roots of neighbouring sentences."""
        one, other = set(self.ancestry(first)), set(self.ancestry(second))
        if one & other:
            return len(one ^ other)
        return len(one) + len(other) - 2 + abs(self.sentences[first] - self.sentences[second])


@dataclass(frozen=True)
class TaggedParse(Parse):
    """A parse of words that were already split. Word n counts as the one character n."""

    tags: list[str]
    """Each word's Penn Treebank tag."""


_COLUMNS = "i4,i4,U12,U12,U12,?,i4,i4"
_WORD, _TAGGED_WORD = np.dtype(_COLUMNS), np.dtype(f"{_COLUMNS},U5")


def model_version() -> str:
    try:
        return metadata.version(MODEL)
    except metadata.PackageNotFoundError:
        raise InputError(
            f"spaCy's English model {MODEL} is not installed; run `corefgrid install-spacy-model`"
        ) from None


def parse(texts: Sequence[str]) -> list[Parse]:
    def analyse(batch: Iterable[str]) -> Iterator[np.ndarray]:
        return map(_words, _pipeline().pipe(batch, batch_size=32))

    return list(map(Parse.from_array, _cached("parses", texts, analyse)))


def parse_sentences(texts: Sequence[Sentences], *, cached: bool = True) -> Iterator[TaggedParse]:
    """Parse texts whose words and sentences are given, and keep those as they are."""
    analyse = partial(map, _tagged_words)
    arrays = _cached("tagged-parses", texts, analyse) if cached else analyse(texts)
    return map(TaggedParse.from_array, arrays)


def _cached(
    kind: str, texts: Sequence[Text], analyse: Callable[[Iterable[Text]], Iterable[np.ndarray]]
) -> Iterator[np.ndarray]:
    store = ArrayCache(kind, MODEL, model_version())
    keys = [digest(text) for text in texts]
    by_key = dict(zip(keys, texts, strict=True))
    missing = [key for key in by_key if not store.has(key, "words")]
    # Processes share the work out by a key's first digit.
    for digit in store.claim(sorted({key[0] for key in missing})):
        mine = [key for key in missing if key[0] == digit and not store.has(key, "words")]
        arrays = analyse(by_key[key] for key in mine) if mine else ()
        for key, words in zip(mine, arrays, strict=True):
            store.write(key, "words", words)
    return (store.read(key, "words") for key in keys)


@cache
def _pipeline() -> Any:
    import spacy

    model_version()  # for its message, where the model is missing
    return spacy.load(MODEL, exclude=["lemmatizer"])


def _words(document: Any) -> np.ndarray:
    rows = [
        (w.idx, w.idx + len(w), w.pos_, w.dep_, w.ent_type_, w.ent_iob_ == "B", w.head.i, number)
        for number, sentence in enumerate(document.sents)
        for w in sentence
    ]
    return np.array(rows, dtype=_WORD)


def _tagged_words(sentences: Sentences) -> np.ndarray:
    pieces = [
        (_unparsed(sentence[start : start + _LONGEST_SENTENCE]), number)
        for number, sentence in enumerate(sentences)
        for start in range(0, len(sentence), _LONGEST_SENTENCE)
    ]
    rows: list[tuple[Any, ...]] = []
    for piece, number in _pipeline().pipe(pieces, as_tuples=True, batch_size=32):
        first = len(rows)
        for at, w in enumerate(piece, first):
            labels = w.pos_, w.dep_, w.ent_type_, w.ent_iob_ == "B"
            rows.append((at, at + 1, *labels, first + w.head.i, number, w.tag_))
    return np.array(rows, dtype=_TAGGED_WORD)


def _unparsed(words: Sequence[str]) -> Any:
    """A spaCy Doc of one sentence, which the parser may not split."""
    from spacy.tokens import Doc

    # spaCy refuses an empty word, and half of a surrogate pair.
    visible = [encodable(word) if word.strip() else "-" for word in words]
    starts: list[bool | int | None] = [at == 0 for at in range(len(words))]
    return Doc(_pipeline().vocab, words=visible, sent_starts=starts)
