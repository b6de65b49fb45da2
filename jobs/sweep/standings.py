"""Which points are significantly behind a sweep's winner, on dev, by its objective."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jobs.runners.dev_counts import unpacked_counts
from jobs.sweep.results import LEVEL, Point, Standing
from jobs.systems import System
from jobs.trials.trial import Trial
from lightning_modules.metrics.many_systems import behind_the_best, deficits
from lightning_modules.metrics.tallies import Array

SWAPS = 2000
"""Lists every swap of ten documents, and otherwise gives a p near .05 to within about .005."""


class Judge:
    """Tests each point against the winner. It remembers deficits, as a report is often renewed."""

    def __init__(self, system: System) -> None:
        self.system = system
        self._known: dict[int, tuple[Any, Array | None]] = {}

    def standings(self, ranking: Sequence[Point]) -> dict[int, Standing]:
        """Return each trial's standing by its number. A point's repeats share the point's."""
        if not ranking:
            return {}
        winner, found = ranking[0], {0: Standing("winner")}
        units = {_fold(t): len(c) for t in winner.succeeded if (c := self._counts(t)) is not None}
        judged = {
            place: parts
            for place, point in enumerate(ranking)
            if place and (parts := self._deficits(point, winner, units)) is not None
        }
        if judged:
            chances = behind_the_best(np.stack(list(judged.values())), SWAPS).tolist()
            for place, p in zip(judged, chances, strict=True):
                found[place] = Standing("behind" if p <= LEVEL else "not behind", p)
        return {
            trial.number: found.get(place, Standing())
            for place, point in enumerate(ranking)
            for trial in point.succeeded
        }

    def _deficits(self, point: Point, winner: Point, units: dict[Any, int]) -> Array | None:
        repeats = zip(winner.trials, point.trials, strict=True)
        shared = [pair for pair in repeats if all(trial.succeeded for trial in pair)]
        evidence = units, [trial.dev_counts for pair in shared for trial in pair]
        name = point.trials[0].number
        if name not in self._known or self._known[name][0] != evidence:
            self._known[name] = evidence, self._mean_deficits(shared, units)
        return self._known[name][1]

    def _mean_deficits(
        self, shared: Sequence[tuple[Trial, Trial]], units: dict[Any, int]
    ) -> Array | None:
        """Return each document's deficit on every fold, over the repeats that both points have.

        A document's seeds are summed, so that it is swapped in all of them at once.
        """
        folds = {fold: np.zeros(count) for fold, count in units.items()}
        for winner, trial in shared:
            best, own = self._counts(winner), self._counts(trial)
            if best is None or own is None:
                return None
            folds[_fold(trial)] += deficits(best, own[None], self._merit)[0] / len(shared)
        return np.concatenate(list(folds.values())) if shared else None

    def _counts(self, trial: Trial) -> Array | None:
        """Return a trial's counts, or None unless they give its recorded score."""
        if (counts := unpacked_counts(trial.dev_counts)) is None:
            return None
        merit = self._merit(counts.sum(axis=0)[:, None])[0]
        return counts if math.isclose(merit, self.system.signed_objective(trial.scores)) else None

    def _merit(self, totals: Array) -> Any:
        name = self.system.objective
        return self.system.signed_objective({name: self.system.task.objective(totals, name)})


def _fold(trial: Trial) -> Any:
    return trial.point.get("fold")
