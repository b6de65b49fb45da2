"""A paired randomisation test and paired bootstrap intervals, for any scores of summed counts.

Both take two systems' tallies, [units, counts], where a unit is a document or a GAP example.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lightning_modules.metrics.tallies import Array

Metrics = Callable[[Array], Mapping[str, Any]]
"""A function from totals, [counts, resamples], to each score's [resamples], NaN if undefined."""
Interval = tuple[float, float]

MAX_BOOTSTRAP = 100_000
"""The most bootstrap resamples.

Percentiles need every resample's scores in memory, and more would hardly move them.
"""
_BATCH_CELLS, _BATCH_ROWS = 2**21, 2**13
TIE = 1e-11  # above the rounding of any sum of counts, and below any real difference


@dataclass(frozen=True)
class Randomisation:
    p: dict[str, float | None]
    """Each score's two-sided p, or None where either system's score is undefined."""
    differing: int
    """The number of units whose counts differ between the systems. No other swap matters."""
    swaps: int
    exact: bool
    """Whether every way to swap was tried."""

    @property
    def smallest_p(self) -> float:
        # Swapping all units negates swapping none, so an exact test finds at least those two.
        return min(2 / self.swaps, 1.0) if self.exact else 1 / (self.swaps + 1)


@dataclass(frozen=True)
class ScoreEstimate:
    """A score and its confidence interval. Either is None where it is undefined."""

    value: float | None
    interval: Interval | None


def randomise(
    first: Array, second: Array, metrics: Metrics, resamples: int, seed: int = 0
) -> Randomisation:
    """Test how often swapping the systems on random units gives as large a gap as the real one."""
    shifts = second - first
    differing = shifts[shifts.any(axis=1)]
    ours, theirs = _total(first), _total(second)

    def gaps(moved: Array) -> dict[str, Array]:
        # Rounding must not take a count below zero, where F1's denominator could cancel.
        left, right = (metrics(np.maximum(side, 0)) for side in (ours + moved, theirs - moved))
        return {name: np.abs(right[name] - left[name]) for name in left}

    exact = 2 ** len(differing) <= resamples
    swaps = 2 ** len(differing) if exact else resamples
    observed = {name: gap[0] for name, gap in gaps(np.zeros_like(ours)).items()}
    extreme: Counter[str] = Counter()
    movable = differing if exact else shifts
    for swapped in swap_batches(len(movable), swaps, exact, seed):
        for name, gap in gaps(movable.T @ swapped).items():
            # A swap that leaves the score undefined counts as extreme, which can only raise p.
            extreme[name] += len(gap) - int(np.count_nonzero(gap < observed[name] - TIE))
    own = 0 if exact else 1  # the real assignment, which a listing already holds
    p = {
        name: None if np.isnan(gap) else (extreme[name] + own) / (swaps + own)
        for name, gap in observed.items()
    }
    return Randomisation(p, len(differing), swaps, exact)


def bootstrap(
    first: Array, second: Array, metrics: Metrics, resamples: int, confidence: float, seed: int = 0
) -> dict[str, tuple[ScoreEstimate, ...]]:
    """Estimate each score of the first system, of the second, and of the second less the first."""
    units, rng = len(first), np.random.default_rng([seed, 0])
    names = list(metrics(_total(first)))

    def scored(ours: Array, theirs: Array) -> Array:
        return np.array([list(metrics(side).values()) for side in (ours, theirs)])

    drawn = []
    for batch in _batches(min(resamples, MAX_BOOTSTRAP), units):
        picks = rng.integers(units, size=(len(batch), units))
        picks += units * np.arange(len(batch))[:, None]  # so that one bincount serves every row
        weights = np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape)
        times = weights.astype(float).T  # [units, resamples]
        drawn.append(scored(first.T @ times, second.T @ times))
    resampled = np.concatenate(drawn, axis=2)  # [systems, scores, resamples]
    observed = scored(_total(first), _total(second))[..., 0]  # [systems, scores]
    tail = _tail(confidence, units) if units > 1 else None
    return {
        name: tuple(
            _estimate(value, values, tail)
            for value, values in zip(
                _with_difference(observed[:, at]), _with_difference(resampled[:, at]), strict=True
            )
        )
        for at, name in enumerate(names)
    }


def swap_batches(
    units: int, swaps: int, exact: bool, seed: int, systems: int = 1
) -> Iterator[Array]:
    """Yield swaps in batches that fit in memory for that many systems.

    A batch is [units, swaps], where 1 swaps a unit.
    """
    for batch in _batches(swaps, max(units, systems)):
        yield _listed_swaps(units, batch) if exact else _drawn_swaps(units, batch, seed)


def _total(tally: Array) -> Array:
    return tally.sum(axis=0)[:, None]  # [counts, 1]


def _with_difference(systems: Array) -> tuple[Any, ...]:
    return systems[0], systems[1], systems[1] - systems[0]


def _tail(confidence: float, units: int) -> float:
    """The share of resamples to leave out at each end.

    Plain percentiles are too narrow for few units, as a normal interval is beside Student's.
    These are widened by the same factor, which tends to 1.
    """
    from scipy.special import ndtr, stdtrit

    return float(ndtr(stdtrit(units - 1, (1 - confidence) / 2) * np.sqrt(units / (units - 1))))


def _estimate(value: float, resampled: Array, tail: float | None) -> ScoreEstimate:
    if np.isnan(value):
        return ScoreEstimate(None, None)
    defined = resampled[~np.isnan(resampled)]
    if tail is None or len(defined) < (1 - tail) * len(resampled):
        return ScoreEstimate(float(value), None)  # the undefined ones could fill a whole tail
    low, high = np.quantile(defined, [tail, 1 - tail]).tolist()
    return ScoreEstimate(float(value), (low, high))


def _batches(resamples: int, units: int) -> Iterator[range]:
    size = max(min(_BATCH_CELLS // max(units, 1), _BATCH_ROWS), 1)
    return (range(start, min(start + size, resamples)) for start in range(0, resamples, size))


def _listed_swaps(units: int, batch: range) -> Array:
    """The binary digits of each number in the batch."""
    return (np.arange(batch.start, batch.stop) >> np.arange(units)[:, None] & 1).astype(float)


def _drawn_swaps(units: int, batch: range, seed: int) -> Array:
    rng = np.random.default_rng([seed, 1, batch.start])
    return rng.integers(2, size=(units, len(batch)), dtype=bool).astype(float)
