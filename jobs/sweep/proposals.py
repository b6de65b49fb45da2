"""The next point of an Optuna search.

Optuna's study is made anew from the trials' records each time, so it has no state to store.
"""

from collections.abc import Sequence
from itertools import count
from typing import Any

import optuna

from datamodules.errors import InputError
from datamodules.files.cache import digest
from jobs.sweep.grid import Grid
from jobs.sweep.results import Point

_INFORMED_TRIES, _TRIES = 3, 10_000  # at a point that is new. The later ones are at random


def propose(grid: Grid, number: int, earlier: Sequence[Point]) -> dict[str, Any]:
    """Return point `number`, from 0, which is none of the `earlier`. The first is the preset's."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if number == 0:
        return grid.nearest_to_preset()
    taken = [point.settings for point in earlier]
    for turn in count():
        if turn == _TRIES:
            raise InputError(f"found no point but the {len(taken)} tried: give fewer --samples")
        seed = int(digest(grid.base.settings.seed, number, turn)[:8], 16)
        if turn < _INFORMED_TRIES:
            drawn = _ask(grid, optuna.samplers.TPESampler(seed=seed), earlier)
        else:
            drawn = _ask(grid, optuna.samplers.RandomSampler(seed), ())
        exact = {
            k: drawn[k] if k in grid.ranges else v[drawn.get(k, 0)] for k, v in grid.axes.items()
        }
        if (
            rounded := exact | {k: r.rounded(exact[k]) for k, r in grid.ranges.items()}
        ) not in taken:
            return rounded
        if exact not in taken:
            return exact
    raise AssertionError


def _ask(grid: Grid, sampler: Any, earlier: Sequence[Point]) -> dict[str, Any]:
    """Return the sampler's next point. A listed value is given as its place on the axis."""
    kinds = optuna.distributions
    space: dict[str, Any] = {}
    for key in sorted(grid.varying):
        if span := grid.ranges.get(key):
            kind = kinds.IntDistribution if span.whole else kinds.FloatDistribution
            space[key] = kind(span.low, span.high, log=span.log)
        else:
            space[key] = kinds.CategoricalDistribution(range(len(grid.axes[key])))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for point in earlier:
        if not all(trial.ended for trial in point.trials):
            continue
        values = {
            k: point.settings[k] if k in grid.ranges else grid.axes[k].index(point.settings[k])
            for k in space
        }
        # Optuna ranks a pruned point below the complete ones, by how far it got, and ignores one
        # that failed. A failed point is given as pruned at once, so that its region is avoided.
        merit = point.merit(grid.base.system) if point.succeeded else 0.0
        reached = min(trial.epochs if trial.succeeded else 0 for trial in point.trials)
        result: dict[str, Any] = {"state": optuna.trial.TrialState.COMPLETE}
        if point.stopped_early or point.lacks_a_repeat:
            curve = dict.fromkeys(range(reached), merit)
            result = {"state": optuna.trial.TrialState.PRUNED, "intermediate_values": curve}
        study.add_trial(
            optuna.create_trial(params=values, distributions=space, value=merit, **result)
        )
    return study.ask(space).params
