"""Successive halving: all points pause at a rung, and only the better ones continue.

A choice reads only the scores up to its rung. So a resumed sweep, which makes its choices again,
makes the same ones, and a reused trial that has trained further gains nothing by it.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

from jobs.sweep.gaussian_process import most_promising, positions
from lightning_modules.settings import Settings

LARGE = 90
"""From this many points on, a third continues, plus those that a Gaussian process picks."""
HELD = 96
"""The most points that keep their weights at a rung. Others that go on train from the start."""
_HALVES, _THIRDS = (15, 25, 40, 60), (5, 15, 30, 50)  # rungs, in percent of the training
_PATIENT_LENGTH = Fraction(2, 3)  # of the epochs, which a training with patience is taken to last
_SECOND_CHANCES = 15  # percent of the points
_PICKING_ROUNDS = 16  # at most, so that a large grid keeps a cluster busy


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

    @classmethod
    def of(
        cls, settings: Settings, varying: Mapping[str, Any], merit: Callable[[int], Any]
    ) -> Self:
        patient, rates = bool(getattr(settings, "patience", 0)), settings.named(rate=True)
        return cls(varying, settings.epochs, merit, settings.first_stopping_epoch, patient, rates)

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


def held(alive: int, count: int) -> int:
    """Return how many of the points at a rung keep their weights, in a sweep of `count`.

    None do where most of those that go on would be trained again anyway: their upload would cost
    more than it saves.
    """
    return 0 if alive > 2 * HELD * _plan(count)[0] else HELD


def planned_epochs(count: int, alike: Candidate) -> int:
    """Return the epochs that halving trains for this many points, if none fails or ends early."""
    divisor, rungs = _plan(count)
    alive, resumed, reached, total = count, 0, 0, 0
    for percent in rungs:
        if alive < 2 or alike.rung(percent) == alike.epochs:
            break
        if alike.rung(percent) > reached:
            total += alive * alike.rung(percent) - min(resumed, alive) * reached
            resumed = held(alive, count)
        alive, reached = math.ceil(alive / divisor), alike.rung(percent)
    if not reached:
        return count * alike.epochs
    picks = _picks(count) if count >= LARGE else 0
    return total + (alive + picks) * alike.epochs - min(resumed, alive) * reached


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
    places = dict(zip(candidates, positions([one.settings for one in candidates]), strict=True))
    done, left = {one: one.epochs for one in finished}, _picks(len(candidates))
    size = math.ceil(left / _PICKING_ROUNDS)
    while left and (ranking := _ranked(done, by_rate=False)):
        stopped = [
            one for one in candidates if one not in done and one.merit(one.first) is not None
        ]
        if not stopped:
            return
        order = most_promising(
            [*map(places.__getitem__, ranking)], [*map(places.__getitem__, stopped)]
        )
        picked = {stopped[at]: stopped[at].epochs for at in order[: min(size, left)]}
        yield picked
        done, left = done | picked, left - len(picked)
