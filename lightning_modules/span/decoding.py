"""From scores to chains."""

import numpy as np

from datamodules.document import Chain, Mention
from lightning_modules.span.head import Scores


def decode(scores: Scores, *, singletons: bool, by_chain: bool = False) -> tuple[Chain, ...]:
    """Link each span to its best antecedent. An unlinked span above zero is a singleton.

    The loss rewards the total probability of a span's right antecedents, so in a long chain each
    link can be less likely than "none". With `by_chain` a span joins the likeliest chain instead.
    """
    weights = scores.links.detach().softmax(1).cpu().numpy()  # [spans, 1 + kept]
    antecedents, is_mention = scores.antecedents.cpu().numpy(), (scores.mentions > 0).tolist()
    first_of = np.arange(len(weights))  # each span's chain, named by its first span
    chains: dict[int, list[Mention]] = {}
    for span, bounds in enumerate(zip(scores.starts.tolist(), scores.ends.tolist(), strict=True)):
        choices = np.append(span, first_of[antecedents[span]])
        if by_chain:
            first_of[span] = np.bincount(choices, weights[span]).argmax()
        else:
            first_of[span] = choices[weights[span].argmax()]
        chains.setdefault(int(first_of[span]), []).append(Mention(*bounds))
    return tuple(
        tuple(chain)
        for first, chain in chains.items()
        if len(chain) > 1 or (singletons and is_mention[first])
    )
