"""Which of many systems are worse than the best, where the best was chosen on the same units.

This is Hsu's multiple comparisons with the best, by randomisation. The highest of many equal
scores is ahead only by chance, so a system's deficit is set against the largest gap that random
swaps open between it and any system ahead of it. With two systems it is the paired test.
"""

from collections.abc import Callable

import numpy as np

from lightning_modules.metrics.significance import TIE, swap_batches
from lightning_modules.metrics.tallies import Array


def deficits(best: Array, others: Array, objective: Callable[[Array], Array]) -> Array:
    """Each unit's part in each system's gap to the best: half of what swapping it would close.

    From tallies, [units, counts] and [systems, units, counts], to [systems, units]. `objective`
    turns totals, [counts, resamples], into a score of which more is better.
    """
    moved = np.pad(others - best, ((0, 0), (1, 0), (0, 0)))  # the first swaps nothing
    ahead, behind = (
        objective(np.maximum(totals, 0).reshape(-1, best.shape[1]).T).reshape(len(others), -1)
        for totals in (best.sum(axis=0) + moved, others.sum(axis=1, keepdims=True) - moved)
    )
    gaps = ahead - behind
    parts: Array = (gaps[:, :1] - gaps[:, 1:]) / 2
    return parts


def behind_the_best(parts: Array, resamples: int, seed: int = 0) -> Array:
    """Each system's two-sided p of being as good as the best, from `deficits`."""
    totals = parts.sum(axis=1)
    order = np.argsort(totals, kind="stable")
    ranked, observed = parts[order], totals[order, None]
    if exact := 2 ** int((differing := parts.any(axis=0)).sum()) <= resamples:
        ranked = ranked[:, differing]
    swaps = 2 ** ranked.shape[1] if exact else resamples
    extreme = np.zeros(len(parts))
    for swapped in swap_batches(ranked.shape[1], swaps, exact, seed, len(parts)):
        gaps = ranked @ (1 - 2 * swapped)  # [systems, swaps], where the best's own are 0
        highest = np.maximum.accumulate(np.maximum(gaps, 0))
        lowest = np.minimum.accumulate(np.minimum(gaps, 0))
        widest = np.maximum(highest - gaps, gaps - lowest)
        extreme[order] += np.count_nonzero(widest >= observed - TIE, axis=1)
    own = 0 if exact else 1  # the real assignment, which a listing already holds
    return (extreme + own) / (swaps + own)
