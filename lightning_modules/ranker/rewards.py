"""What each action costs in B-cubed, when all other mentions keep their links.

Changing a mention's link moves it, with all that link to it directly or not, to another chain.
B-cubed is a sum over chains, so only two of its terms change, and both follow from how many
mentions of each gold chain move. No clustering is scored from the start.
"""

import numpy as np

from lightning_modules.ranker.decoding import NEW, first_mentions

_TIE = 1e-12  # differences in F1 below this are rounding


def reward_costs(
    links: np.ndarray,
    gold: np.ndarray,
    gold_sizes: np.ndarray,
    anaphors: np.ndarray,
    antecedents: np.ndarray,
    mask: np.ndarray,
) -> np.ndarray:
    """The B-cubed F1 that each action loses to the best one, times mentions / 10.

    The result is [anaphors, 1 + antecedents].

    `links` and `gold` give each mention's antecedent and gold chain, or -1. Singletons count on
    neither side, so `gold_sizes` holds none. Cells outside `mask` mean nothing.
    """
    scores = b_cubed_by_action(links, gold, gold_sizes, anaphors, antecedents)
    possible = np.pad(mask, ((0, 0), (1, 0)), constant_values=True)
    lost = scores.max(1, keepdims=True, where=possible, initial=0) - scores
    return np.where(lost > _TIE, lost * (gold_sizes.sum() + len(links)) / 10, 0)


def b_cubed_by_action(
    links: np.ndarray,
    gold: np.ndarray,
    gold_sizes: np.ndarray,
    anaphors: np.ndarray,
    antecedents: np.ndarray,
) -> np.ndarray:
    """The F1 after starting a new chain, then after each link: [anaphors, 1 + antecedents]."""
    # [mentions, gold chains + 1]: what moves with each. The last column is for no gold chain.
    moving = np.zeros((len(links), len(gold_sizes) + 1))
    moving[np.arange(len(links)), gold] = 1
    for mention in np.flatnonzero(links != NEW)[::-1]:
        moving[links[mention]] += moving[mention]
    firsts = first_mentions(links)
    weights = np.pad([np.ones(len(gold_sizes)), 1 / gold_sizes], ((0, 0), (0, 1)))

    def squares(chains: np.ndarray) -> np.ndarray:
        return weights @ np.square(chains).T  # [2, chains]: for precision, and for recall

    def terms(chains: np.ndarray) -> np.ndarray:
        return _terms(squares(chains), chains.sum(1))

    moved, source, targets = moving[anaphors], moving[firsts[anaphors]], moving[firsts[antecedents]]
    present = terms(moving[links == NEW]).sum(1, keepdims=True)  # [3, 1]
    without = present - terms(source) + terms(source - moved)  # [3, anaphors]
    joined = _terms(  # [3, anaphors, antecedents]
        squares(moved)[..., None]
        + 2 * (weights[:, None] * moved) @ targets.T
        + squares(targets)[:, None],
        moved.sum(1)[:, None] + targets.sum(1),
    )
    linked = np.where(
        firsts[anaphors, None] == firsts[antecedents],
        present[..., None],
        without[..., None] - terms(targets)[:, None] + joined,
    )
    totals = np.concatenate([(without + terms(moved))[..., None], linked], 2)
    precision, recall = totals[0] / totals[2].clip(1), totals[1] / max(gold_sizes.sum(), 1)
    return 2 * precision * recall / (precision + recall).clip(_TIE)


def _terms(squares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """What chains add to precision's numerator, recall's numerator and precision's denominator."""
    return np.stack([squares[0] / sizes.clip(1), squares[1], sizes]) * (sizes > 1)
