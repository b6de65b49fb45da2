"""The rounds in which a sweep's points are trained."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import zip_longest

from jobs.sweep.design import BRACKET, Design
from jobs.sweep.halving import Candidate, halve
from jobs.sweep.results import Point
from jobs.systems import System
from jobs.trials.study import Round
from jobs.trials.trial import Trial


def scheduled(
    design: Design, points: Sequence[Point], fill: Callable[[int], None]
) -> Iterator[Round]:
    """Yield the scheduler's rounds. `fill` gives the point at a place settings, if it has none."""
    if design.scheduler == "halving":
        size = BRACKET if design.search == "optuna" else len(points)
        for start in range(0, len(points), size):
            for place in range(start, min(start + size, len(points))):
                fill(place)
            yield from _halved(design, points[start : start + size])
        return
    to_the_end = partial(_to_the_end, revives=design.scheduler != "asha")
    if design.search == "optuna":  # each point is proposed when there is room to train it
        for place, point in enumerate(points):
            fill(place)
            yield to_the_end([point], awaited=False)
        yield Round({})
    else:
        yield to_the_end(points, awaited=True)


def _to_the_end(points: Iterable[Point], *, revives: bool, awaited: bool) -> Round:
    goals = {trial: 0 for point in points for trial in point.trials}
    return Round(goals, revives=revives, awaited=awaited)


def _halved(design: Design, points: Sequence[Point]) -> Iterator[Round]:
    """Yield halving's rounds. Each fold is halved by itself, since its dev is another's test."""
    groups = [[p.on(fold) for p in points] for fold in design.folds] or [list(points)]
    by_fold = [{_candidate(design, point): point for point in group} for group in groups]
    point_of = {candidate: point for group in by_fold for candidate, point in group.items()}
    before: dict[Trial, int] = {}
    for steps in zip_longest(*(halve(list(group)) for group in by_fold)):
        goals = {
            trial: epoch if epoch < candidate.epochs else 0
            for step in filter(None, steps)
            for candidate, epoch in step.items()
            for trial in point_of[candidate].trials
        }
        yield Round(goals, stopped=[trial for trial in before if trial not in goals])
        before = goals


def _candidate(design: Design, point: Point) -> Candidate:
    grid = design.grid
    settings = grid.base.settings.updated(point.settings)
    return Candidate(
        {key: point.settings[key] for key in grid.varying},
        settings.epochs,
        partial(_merit, grid.base.system, point),
        settings.first_stopping_epoch,
        bool(getattr(settings, "patience", 0)),
        settings.named(rate=True),
    )


def _merit(system: System, point: Point, epoch: int) -> tuple[bool, float] | None:
    """Return a point's mean over its seeds. One that lacks a seed is behind all others."""
    name = system.objective
    merits = [
        system.signed_objective({name: trial.history[:epoch][-1]["metrics"][f"dev/best_{name}"]})
        for trial in point.trials
        if trial.epochs >= epoch or trial.succeeded
    ]
    return (len(merits) == len(point.trials), statistics.fmean(merits)) if merits else None
