"""A search within a number of epochs: pick points and train each to a rung, then halve the best.

The picks are stored with their trials. What follows depends only on the epochs so far, so a
resumed search goes on as it would have, and a larger budget goes on from a smaller.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from jobs.sweep.gaussian_process import Position, most_promising
from jobs.sweep.halving import Candidate

HELD = 48
"""The most points that keep their weights at the rung, and so the most that can go on."""
_RUNGS = (35, 60)  # in percent of the training. An earlier first one loses the slow starters
_FINISHING = 0.15  # the share of the budget that is kept for the best picks
_BLIND = 8  # picks that are made at random


@dataclass(frozen=True, eq=False, kw_only=True)
class Pick(Candidate):
    """A picked point. Its `merit` is a number."""

    spent: Callable[[], int]
    """Gives the epochs that it has cost."""
    can_go_on: Callable[[], bool]
    """Gives False once it has finished, failed or lost its weights."""

    def outlook(self, epoch: int) -> float | None:
        """Return its score at an epoch plus its latest gain: one that still climbs may overtake."""
        if (now := self.merit(epoch)) is None:
            return None
        before = self.merit(max(epoch - (self.rung(10) - self.first + 1), self.first))
        return float(2 * now - before)


@dataclass(frozen=True)
class Budget:
    """How some epochs are divided between picking points and finishing them."""

    epochs: int
    training: Candidate
    """Any point, for the length of its training."""

    @property
    def rung(self) -> int:
        """The epoch to which every pick is trained."""
        return self.training.rung(_RUNGS[0])

    @property
    def for_picking(self) -> float:
        """The epochs that are not kept for finishing the best picks."""
        most = self.cost_of_finishing(HELD)
        kept = max(min(_FINISHING * self.epochs, most), self.training.epochs - self.rung)
        return self.epochs - kept

    @property
    def picks(self) -> int:
        """The most picks. There are fewer if some were finished under a smaller budget."""
        return max(int(self.for_picking // self.rung), 1)

    def cost_of_finishing(self, count: int) -> int:
        """Return the epochs that take this many picks to the second rung, and half to the end."""
        second = self.training.rung(_RUNGS[1])
        return count * (second - self.rung) + math.ceil(count / 2) * (self.training.epochs - second)

    def finish(self, picks: Sequence[Pick]) -> Iterator[dict[Pick, int]]:
        """Yield the rounds that spend what is left on the best picks, as `halve` does."""
        second, last = self.training.rung(_RUNGS[1]), self.training.epochs

        def cost(pick: Pick, goal: int) -> int:
            return max(goal - pick.spent(), 0) if pick.can_go_on() else 0

        def left() -> int:
            return self.epochs - sum(pick.spent() for pick in picks)

        def is_affordable(best: Sequence[Pick]) -> bool:
            paid = sum(max(pick.spent() - second, 0) for pick in best)
            rest = max(math.ceil(len(best) / 2) * (last - second) - paid, 0)
            return sum(cost(pick, second) for pick in best) + rest <= left()

        before = None
        while before != (before := left()):  # a training that ends by itself leaves epochs over
            ranking = ranked(picks, self.rung)
            count = max(n for n in range(len(ranking) + 1) if not n or is_affordable(ranking[:n]))
            yield {pick: second for pick in ranking[:count] if cost(pick, second)}
            goals, rest = {}, left()
            for pick in [*ranked(ranking[:count], second), *ranking[count:]]:
                if 0 < cost(pick, last) <= rest:
                    goals[pick], rest = last, rest - cost(pick, last)
            yield goals


def ranked(picks: Sequence[Pick], epoch: int) -> list[Pick]:
    """Rank the picks that have got to an epoch by their outlook there, best first."""
    outlooks = {pick: found for pick in picks if (found := pick.outlook(epoch)) is not None}
    return sorted(outlooks, key=outlooks.__getitem__, reverse=True)


def next_pick(
    untried: Sequence[Position],
    results: Mapping[Position, float | None],
    pending: Sequence[Position],
) -> int:
    """Return the index of the next point to train. `untried` must be in a random order.

    `results` has the outlook of each pick at the rung, or None if it failed.
    """
    if len(results) + len(pending) < _BLIND or not results:
        return 0
    outlooks = {at: -math.inf if found is None else found for at, found in results.items()}
    ranking = sorted(outlooks, key=outlooks.__getitem__, reverse=True)
    return most_promising(ranking, untried, pending)[0]
