"""Draws more or fewer of each corpus's windows for an epoch on a mix."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from datamodules.document import Document
from datamodules.errors import InputError, unknown_name

_MOST = 100


def parse_weights(text: str) -> dict[str, float]:
    """Read weights such as `gum=2 litbank=0.5`."""
    weights = {}
    for entry in text.split():
        name, _, number = entry.partition("=")
        try:
            weight = float(number)
        except ValueError:
            weight = 0
        if not 0 < weight <= _MOST or name in weights:
            raise InputError(
                f"mix_weights must name each corpus once, as in 'gum=2 litbank=0.5', with a number"
                f" above 0 and up to {_MOST}; {entry!r} does not"
            )
        weights[name] = weight
    return weights


def weighted_epoch(
    documents: Sequence[Document], weights: Mapping[str, float], seed: int, epoch: int
) -> list[int]:
    """Return an epoch's items, as indices. `documents` has each item's document.

    An epoch goes on in each corpus where the last one stopped, so all items are seen equally often.
    """
    if not (weights and documents[0].scoring.mix):
        return list(range(len(documents)))
    members = defaultdict(list)
    for index, document in enumerate(documents):
        members[document.scoring.mix[document.scoring.member], str(document.scheme)].append(index)
    known = dict.fromkeys(name for names in members for name in names)
    if unknown := [name for name in weights if name not in known]:
        raise unknown_name("corpus in mix_weights", unknown[0], known)
    drawn = []
    for (name, scheme), items in members.items():
        random.Random(f"{seed}/{name}").shuffle(items)
        count = max(round(weights.get(name, weights.get(scheme, 1)) * len(items)), 1)
        drawn += [items[at % len(items)] for at in range(epoch * count, (epoch + 1) * count)]
    return drawn
