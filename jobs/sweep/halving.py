"""Successive halving: all points pause at a rung, and only the better ones continue.

A choice reads only the scores up to its rung. So a resumed sweep, which makes its choices again,
makes the same ones, and a reused trial that has trained further gains nothing by it.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

LARGE = 90
"""From this many points on, a third continues, plus those that a Gaussian process picks."""
_HALVES, _THIRDS = (15, 25, 40, 60), (5, 15, 30, 50)  # rungs, in percent of the training
_PATIENT_LENGTH = Fraction(2, 3)  # of the epochs, which a training with patience is taken to last
_SECOND_CHANCES = 15  # percent of the points
_PICKING_ROUNDS = 16  # at most, so that a large grid keeps a cluster busy
_OPTIMISM = 1.5  # standard deviations


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point as halving sees it."""

    settings: Mapping[str, Any]
    """The settings that vary."""
    epochs: int
    merit: Callable[[int], Any]
    """Gives its best score up to an epoch, as anything that sorts from worse to better, or None
    if it failed."""
    first: int = 1
    """The first epoch after which it may be compared."""
    patient: bool = False
    """Whether it trains until it stops improving. `epochs` is then a limit that few reach, and a
    low rate takes longer to catch up."""
    rates: Collection[str] = ()
    """The settings that decide how soon it learns."""

    def rung(self, percent: int) -> int:
        length = (self.epochs - self.first + 1) * (_PATIENT_LENGTH if self.patient else 1)
        return self.first - 1 + math.ceil(length * percent / 100)


def halve(candidates: Sequence[Candidate]) -> Iterator[dict[Candidate, int]]:
    """Yield each round's candidates, with the epoch that each is to reach."""
    divisor, rungs = _plan(len(candidates))
    alive = list(candidates)
    for percent in rungs:
        goals = {one: one.rung(percent) for one in alive}
        if len(alive) < 2 or all(goal == one.epochs for one, goal in goals.items()):
            break
        yield goals
        # By epoch, since in a short training several rungs fall on the same one.
        early = all(goal <= one.rung(rungs[one.patient]) for one, goal in goals.items())
        ranking = _ranked(goals, by_rate=early)
        better = set(ranking[: math.ceil(len(ranking) / divisor)])
        alive = [one for one in alive if one in better]
    yield {one: one.epochs for one in alive}
    if len(candidates) >= LARGE:
        yield from _second_chances(candidates, alive)


def planned_epochs(count: int, epochs: int, first: int = 1, patient: bool = False) -> int:
    """Return the epochs that halving trains for this many points, if none fails or ends early."""
    alike = Candidate({}, epochs, lambda _: 0, first, patient)
    divisor, rungs = _plan(count)
    alive, reached, total = count, 0, 0
    for percent in rungs:
        if alive < 2 or alike.rung(percent) == epochs:
            break
        total += alive * (alike.rung(percent) - reached)
        alive, reached = math.ceil(alive / divisor), alike.rung(percent)
    picks = _picks(count) if count >= LARGE else 0
    return total + alive * (epochs - reached) + picks * (epochs - alike.rung(rungs[0]))


def _plan(count: int) -> tuple[int, tuple[int, ...]]:
    return (3, _THIRDS) if count >= LARGE else (2, _HALVES)


def _picks(count: int) -> int:
    return count * _SECOND_CHANCES // 100


def _ranked(goals: Mapping[Candidate, int], *, by_rate: bool) -> list[Candidate]:
    """Rank the candidates that have not failed, best first. Of two equals, the earlier leads.

    A low learning rate starts slowly and often wins. So `by_rate`, a candidate's place among those
    with the same rates counts first, and its score second.
    """
    merits = {one: merit for one, goal in goals.items() if (merit := one.merit(goal)) is not None}
    ranking = sorted(merits, key=merits.__getitem__, reverse=True)
    if not by_rate:
        return ranking
    places, seen = {}, Counter[tuple[Any, ...]]()
    for one in ranking:
        rates = tuple(value for key, value in one.settings.items() if key in one.rates)
        places[one] = seen[rates]
        seen[rates] += 1
    return sorted(ranking, key=places.__getitem__)


def _second_chances(
    candidates: Sequence[Candidate], finished: Sequence[Candidate]
) -> Iterator[dict[Candidate, int]]:
    """Yield the stopped candidates whose settings promise the most, by the finished ones."""
    import numpy as np
    from scipy.stats import norm
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern

    places = _places(candidates)
    done, left = {one: one.epochs for one in finished}, _picks(len(candidates))
    size = math.ceil(left / _PICKING_ROUNDS)
    while left and (ranking := _ranked(done, by_rate=False)):
        stopped = [
            one for one in candidates if one not in done and one.merit(one.first) is not None
        ]
        if not stopped:
            return
        normal_scores = norm.isf((np.arange(len(ranking)) + 0.5) / len(ranking))
        process = GaussianProcessRegressor(Matern(1.0, nu=2.5), alpha=0.05, optimizer=None)
        process.fit([places[one] for one in ranking], normal_scores)
        mean, deviation = process.predict([places[one] for one in stopped], return_std=True)
        # Rounded, so that another machine's last digits break no tie another way.
        order = np.argsort(-(mean + _OPTIMISM * deviation).round(8), kind="stable")
        picked = {stopped[at]: stopped[at].epochs for at in order[: min(size, left)]}
        yield picked
        done, left = done | picked, left - len(picked)


def _places(candidates: Sequence[Candidate]) -> dict[Candidate, list[float]]:
    """Return each candidate's place on each axis, from 0 to 1."""
    axes = {}
    for key in candidates[0].settings:
        values = sorted({one.settings[key] for one in candidates})
        axes[key] = {value: at / max(len(values) - 1, 1) for at, value in enumerate(values)}
    return {one: [axes[key][one.settings[key]] for key in axes] for one in candidates}
