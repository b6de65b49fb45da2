"""Turns scores into chains."""

from collections.abc import Iterable, Sequence

import numpy as np

from datamodules.batching.segments import NO_WORD
from datamodules.document import Chain, Mention, Span
from lightning_modules.span.scores import Scores

NO_CHAIN = -1


def decode(
    scores: Scores, *, singletons: bool, by_chain: bool = False, names: Sequence[int] = ()
) -> tuple[Chain, ...]:
    """Link each span to its best antecedent. An unlinked span above zero is a singleton."""
    is_mention = (scores.mentions > 0).tolist()
    chains: dict[int, list[Mention]] = {}
    for first, bounds in zip(first_spans(scores, by_chain, names=names), scores.spans, strict=True):
        chains.setdefault(first, []).append(Mention(*bounds))
    return tuple(
        tuple(chain)
        for first, chain in chains.items()
        if len(chain) > 1 or (singletons and is_mention[first])
    )


def in_words(
    chains: Iterable[Chain], origins: Sequence[int], singletons: bool
) -> tuple[Chain, ...]:
    """Turn chains of rows into chains of words. A span that starts or ends in no word is dropped.

    Spans of the same words count once: in the first chain that has them, singletons coming last.
    """
    found, seen = dict(enumerate(chains)), set[Span]()
    for number in sorted(found, key=lambda number: len(found[number]) == 1):
        spans = {(origins[mention.start], origins[mention.end]) for mention in found[number]} - seen
        found[number] = tuple(Mention(*span) for span in sorted(spans) if NO_WORD not in span)
        seen |= spans
    return tuple(chain for chain in found.values() if len(chain) >= (1 if singletons else 2))


def first_spans(
    scores: Scores, by_chain: bool, settled: Sequence[int] = (), names: Sequence[int] = ()
) -> list[int]:
    """Return each span's chain, named by its first span.

    The loss rewards the total probability of a span's right antecedents, so in a long chain each
    link can be less likely than "none". With `by_chain` a span joins the likeliest chain instead.

    `settled` gives the chains of the leading spans. Nothing links to one that has `NO_CHAIN`.
    `names` numbers each span's name, with 0 for none. No chain gets two.
    """
    weights = scores.links.detach().softmax(1).cpu().numpy()  # [spans, 1 + kept]
    antecedents = scores.antecedents.cpu().numpy()
    first_of = np.arange(len(weights))
    first_of[: len(settled)] = settled
    name_of = np.array(names or [0] * len(weights))  # at a chain's first span, the chain's
    for span in range(len(settled), len(weights)):
        choices = np.append(span, first_of[antecedents[span]])
        allowed = choices != NO_CHAIN
        if name := name_of[span]:
            allowed &= (name_of[choices] == 0) | (name_of[choices] == name)
        choices, chances = choices[allowed], weights[span, allowed]
        if by_chain and chances.any():
            first_of[span] = np.bincount(choices, chances).argmax()
        else:
            first_of[span] = choices[chances.argmax()]
        if name:
            name_of[first_of[span]] = name
    return first_of.tolist()
