"""What a response did with each mention, judged against the key."""

from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

from datamodules.chains import in_order, without_repeats
from datamodules.document import Document, Span
from jobs.analysis.wording import wording


class Verdict(StrEnum):
    """What a response did with one mention."""

    right = "right"
    missed = "missed"
    invented = "invented"
    wrong_link = "wrong_link"
    """An anaphor, linked to something that it does not corefer with."""
    no_link = "no_link"
    """An anaphor that starts a chain."""
    false_link = "false_link"
    """An entity's first mention, linked to something earlier."""


ERRORS = tuple(verdict for verdict in Verdict if verdict != Verdict.right)


class Place(NamedTuple):
    """The chain and antecedent that one side gives a mention."""

    chain: int
    """The chain's number, from 1, in the order of the chains' first mentions."""
    antecedent: Span | None


@dataclass(frozen=True, slots=True)
class Judged:
    """A mention of either side, with its verdict."""

    span: Span
    verdict: Verdict
    key: Place | None
    response: Place | None
    distance: int | None
    """The number of sentences back to the nearest antecedent in the key."""


@dataclass(frozen=True)
class Tally:
    """The key's mentions, those of them that a response has, and those that it resolves."""

    mentions: int
    found: int
    resolved: int

    @classmethod
    def of(cls, mentions: Iterable[Judged]) -> Self:
        verdicts = [mention.verdict for mention in mentions if mention.key]
        found = len(verdicts) - verdicts.count(Verdict.missed)
        return cls(len(verdicts), found, verdicts.count(Verdict.right))

    def as_json(self) -> dict[str, Any]:
        return {
            "mention_recall": ratio(self.found, self.mentions),
            "resolution_accuracy": ratio(self.resolved, self.found),
            **vars(self),
        }


def ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def judge(key: Document, response: Document) -> list[Judged]:
    """Judge every mention of either side, in the order of the text."""
    gold = {
        span: Place(number, earlier)
        for number, chain in _numbered(key)
        for earlier, span in pairwise([None, *chain])
        if span
    }
    guessed = {
        span: Place(number, antecedent)
        for number, chain in _numbered(response)
        for span, antecedent in _likely_links(chain, key, gold)
    }
    sentence_ends = list(accumulate(map(len, key.sentences)))

    def distance(span: Span) -> int | None:
        if span not in gold or not (antecedent := gold[span].antecedent):
            return None
        return bisect_right(sentence_ends, span[0]) - bisect_right(sentence_ends, antecedent[0])

    return [
        Judged(
            span, _verdict(span, gold, guessed), gold.get(span), guessed.get(span), distance(span)
        )
        for span in sorted(gold | guessed)
    ]


def _numbered(document: Document) -> Iterator[tuple[int, list[Span]]]:
    for number, chain in enumerate(in_order(without_repeats(document).chains), start=1):
        yield number, [mention.span for mention in chain]


def _likely_links(
    chain: list[Span], key: Document, real: Container[Span]
) -> Iterator[tuple[Span, Span | None]]:
    """Guess a chain's links as a resolver tends to make them, since a response holds only chains.

    A mention's is to the nearest earlier one of the same string, else to the nearest that shares a
    content word, else to the nearest. Invented mentions are passed over where the chain offers a
    real one: they are errors of their own, and Lu and Ng's accuracy does not depend on them.
    """
    nearest: Span | None = None
    by_string: dict[str, Span] = {}
    by_word: dict[str, Span] = {}
    for span in chain:
        string, content = wording(key, span)
        sharing = max((by_word[word] for word in content if word in by_word), default=nearest)
        yield span, by_string.get(string, sharing)
        if span in real:
            by_string[string] = span
            by_word.update(dict.fromkeys(content, span))
        if span in real or nearest not in real:
            nearest = span


def _verdict(span: Span, gold: dict[Span, Place], guessed: dict[Span, Place]) -> Verdict:
    if span not in guessed:
        return Verdict.missed
    if span not in gold:
        return Verdict.invented
    chosen = guessed[span].antecedent
    if not gold[span].antecedent:
        return Verdict.false_link if chosen else Verdict.right
    if not chosen:
        return Verdict.no_link
    corefers = chosen in gold and gold[chosen].chain == gold[span].chain
    return Verdict.right if corefers else Verdict.wrong_link
