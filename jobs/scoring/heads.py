"""The heads that head and partial matching read, where a file states none."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from datamodules.document import Document, Match
from datamodules.language.trees import with_heads
from datamodules.nodes import head_of

log = logging.getLogger("corefgrid")
Pair = tuple[Document, Document]


def headed_pairs(pairs: Sequence[Pair], match: Match, response: Path) -> Sequence[Pair]:
    """A response that is not CoNLL-U takes heads from the key's trees, if the key states its own.

    Any other mention without one is headed by its first word, as in the CorefUD scorer.
    """
    if match == "exact":
        return pairs
    _warn((key for key, _ in pairs), "the key")
    if match == "partial":  # which reads only the key's
        return pairs
    if any(head_of(m) for key, _ in pairs for chain in key.chains for m in chain):
        pairs = [
            (key, with_heads(answer, key) if answer.empty_nodes is None else answer)
            for key, answer in pairs
        ]
    _warn((answer for _, answer in pairs), str(response))
    return pairs


def _warn(documents: Iterable[Document], side: str) -> None:
    mentions = (mention for one in documents for chain in one.chains for mention in chain)
    if count := sum(mention.start < mention.end and not head_of(mention) for mention in mentions):
        log.warning(
            "%s states no head for %d mention(s), so the first word counts as the head."
            " If it is CoNLL-U with trees, `corefgrid convert` to .conllu adds the heads",
            side,
            count,
        )
