"""From scores to chains."""

from datamodules.document import Chain, Mention
from lightning_modules.span.head import Scores


def decode(scores: Scores, *, singletons: bool) -> tuple[Chain, ...]:
    """Link each span to its best antecedent. An unlinked span above zero is a singleton."""
    choices = scores.links.argmax(1).tolist()
    antecedents, is_mention = scores.antecedents.tolist(), (scores.mentions > 0).tolist()
    first_of: list[int] = []  # each span's chain, named by its first span
    chains: dict[int, list[Mention]] = {}
    for span, (start, end) in enumerate(
        zip(scores.starts.tolist(), scores.ends.tolist(), strict=True)
    ):
        first_of.append(first_of[antecedents[span][choices[span] - 1]] if choices[span] else span)
        chains.setdefault(first_of[span], []).append(Mention(start, end))
    return tuple(
        tuple(chain)
        for first, chain in chains.items()
        if len(chain) > 1 or (singletons and is_mention[first])
    )
