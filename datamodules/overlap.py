"""Finds a text that comes twice, whatever its names and formats."""

import hashlib
import re
import unicodedata
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from pathlib import Path

from datamodules.document import Document
from datamodules.errors import InputError, listed
from datamodules.gap_example import GapExample

MIN_WORDS = 20
"""The fewest words for which a repeat is no accident."""
DIGEST_LENGTH = 16
_PASSAGE, _STRIDE = 64, 128  # bytes of letters: a passage's length, and from one to the next
_FEWEST_LETTERS = 24  # of a sentence that two authors would not both write
_WORD = re.compile(r"\w+|\S")
_BRACKETS, _NOT_LETTERS = re.compile("-[lr][rsc]b-"), re.compile(r"\W")
_ASCII_MARKS = bytes(code for code in range(128) if not chr(code).isalnum())


def text_digest(example: Document | GapExample) -> str | None:
    """Return a digest of the whole text, or None for a short one.

    Saved models hold these digests, so the method must not change.
    """
    return _digest(letters) if (letters := _letters(example)) else None


def digests_of(example: Document | GapExample) -> set[str]:
    """Return what a model stores of a training text: its digest, and those of some passages."""
    letters = _letters(example)
    passages = {_passage_digest(letters, at) for at in _passage_starts(letters)[::_STRIDE]}
    return {_digest(letters), *passages} if letters else set()


def is_near_copy(example: Document | GapExample, digests: Container[str]) -> bool:
    """Whether about half of a text, or more, lies in the texts that gave those `digests_of`."""
    letters = _letters(example)
    found = sum(_passage_digest(letters, at) in digests for at in _passage_starts(letters))
    return found > 0 and 2 * found * _STRIDE >= len(letters)


class HeldOut:
    """The texts of dev and test splits, to be looked for in other texts."""

    def __init__(self, documents: Iterable[Document]) -> None:
        each = [letters_of(" ".join(document.words)) for document in documents]
        self._all = b" ".join(each)
        self._passages = {
            text[at : at + _PASSAGE] for text in each for at in _passage_starts(text)[::_PASSAGE]
        }

    def overlaps(self, letters: bytes) -> bool:
        """Return whether a text shares a run of 127 letters, or is itself a shorter run."""
        if _FEWEST_LETTERS <= len(letters) < 2 * _PASSAGE and letters in self._all:
            return True
        return any(letters[at : at + _PASSAGE] in self._passages for at in _passage_starts(letters))


def _letters(example: Document | GapExample) -> bytes:
    words = example.words if isinstance(example, Document) else _WORD.findall(example.text)
    if len(words) < MIN_WORDS:
        return b""
    return letters_of(" ".join(example.words) if isinstance(example, Document) else example.text)


def letters_of(text: str) -> bytes:
    """Return only letters and digits, as tools change spaces, case, quotes and brackets."""
    text = _BRACKETS.sub("", unicodedata.normalize("NFKD", text).casefold())
    # Nearly all marks are ASCII's, and a table drops those far sooner than a pattern.
    most = text.encode(errors="ignore").translate(None, _ASCII_MARKS)
    return most if most.isascii() else _NOT_LETTERS.sub("", most.decode()).encode()


def _passage_starts(letters: bytes) -> range:
    return range(len(letters) - _PASSAGE + 1)


def _passage_digest(letters: bytes, start: int) -> str:
    return _digest(b" " + letters[start : start + _PASSAGE])  # no whole text has a space


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]


def check_apart(splits: Mapping[str, Sequence[Document | GapExample]], where: Path) -> None:
    """Refuse a text that is in two splits, or twice in one split and scheme with other chains."""
    first: dict[Hashable, tuple[str, Document | GapExample]] = {}
    shared, disputed = [], []
    for split, examples in splits.items():
        for example in examples:
            digest = text_digest(example)
            text = digest or (example.words if isinstance(example, Document) else None)
            other_split, other = first.setdefault(text, (split, example))
            if not text or (other_split, other) == (split, example):
                continue
            pair = f"{_name(other)} ({other_split}) and {_name(example)} ({split})"
            unnamed = sum(isinstance(one, Document) and not one.named for one in (other, example))
            if other_split != split:
                if digest or unnamed:
                    shared.append(pair)
            # Predictions have names, so a short text with and without a name is a copy.
            elif (digest or unnamed == 1) and _disagree(other, example):
                disputed.append(pair)
    if shared:
        cause = f"{len(shared)} text(s) are in two splits: {listed(shared, 3)}"
        raise InputError(f"{cause}; keep each in one", where)
    if disputed:
        cause = f"{len(disputed)} text(s) come twice with different chains: {listed(disputed, 3)}"
        raise InputError(f"{cause}; keep the gold one, and move any predictions out", where)


def _name(example: Document | GapExample) -> str:
    return example.key if isinstance(example, Document) else example.id


def _disagree(one: Document | GapExample, other: Document | GapExample) -> bool:
    """Return whether one text has two keys. GAP may ask about a text's other pronouns."""
    if not (isinstance(one, Document) and isinstance(other, Document)):
        return False
    return one.scheme == other.scheme and one.spans != other.spans
