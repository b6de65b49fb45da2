"""The rounds in which a sweep's points are trained."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from jobs.sweep import budget, halving
from jobs.sweep.budget import Pick
from jobs.sweep.design import BRACKET, Design
from jobs.sweep.halving import Candidate, halve
from jobs.sweep.picks import Pool
from jobs.sweep.results import Point
from jobs.systems import System
from jobs.trials.study import Holding, Round
from jobs.trials.trial import Status, Trial

Settle = Callable[[Point, dict[str, Any]], None]
"""Gives a point that has been chosen its settings."""
Shorten = Callable[[int], None]
"""Leaves a study with only that many of its first points."""


def scheduled(
    design: Design, points: Sequence[Point], settle: Settle, shorten: Shorten
) -> Iterator[Round]:
    """Yield the rounds of the design's scheduler."""
    if design.budget:
        yield from _within_budget(design, points, settle, shorten)
    elif design.scheduler == "halving":
        size = BRACKET if design.search == "optuna" else len(points)
        for start in range(0, len(points), size):
            for place in range(start, min(start + size, len(points))):
                _ask_optuna(design, points, place, settle)
            yield from _halved(design, points[start : start + size])
    elif design.search == "optuna":  # each point is proposed when there is room to train it
        for place, point in enumerate(points):
            _ask_optuna(design, points, place, settle)
            yield _to_the_end(design, [point], awaited=False)
        yield Round({})
    else:
        yield _to_the_end(design, points, awaited=True)


def _ask_optuna(design: Design, points: Sequence[Point], place: int, settle: Settle) -> None:
    if not points[place].chosen:
        from jobs.sweep.proposals import propose

        settle(points[place], propose(design.grid, place, [p for p in points if p.chosen]))


def _to_the_end(design: Design, points: Iterable[Point], *, awaited: bool) -> Round:
    goals = {trial: 0 for point in points for trial in point.trials}
    return Round(goals, revives=design.scheduler != "asha", awaited=awaited)


def _halved(design: Design, points: Sequence[Point]) -> Iterator[Round]:
    """Yield halving's rounds. Each fold is halved by itself, since its dev is another's test."""
    groups = [[p.on(fold) for p in points] for fold in design.folds] or [list(points)]
    by_fold = [{_candidate(design, point): point for point in group} for group in groups]
    point_of = {candidate: point for group in by_fold for candidate, point in group.items()}
    owner = {trial: candidate for candidate, point in point_of.items() for trial in point.trials}

    def merit(trial: Trial) -> Any:
        found = owner[trial].merit(trial.pause_at)
        # One that is past this rung went on in an earlier launch, and a later rung judges it.
        return found if found and found[0] and trial.epochs <= trial.pause_at else None

    before: dict[Trial, int] = {}
    for steps in zip_longest(*(halve(list(group)) for group in by_fold)):
        step = {candidate: epoch for one in filter(None, steps) for candidate, epoch in one.items()}
        goals = _goals(step, point_of)
        held = halving.held(len(step) // len(groups), len(points)) * len(design.repeats)
        losers = [trial for trial in before if trial not in goals]
        yield Round(goals, stopped=losers, holding=Holding(held, merit))
        before = goals


def _within_budget(
    design: Design, points: Sequence[Point], settle: Settle, shorten: Shorten
) -> Iterator[Round]:
    """Yield a round for each pick, which is made when there is room for it, and then the rest."""
    plan, pool, rung = design.plan, None, design.plan.rung
    picks = [_pick(design, point) for point in points]
    point_of: dict[Candidate, Point] = dict(zip(picks, points, strict=True))
    owner = {trial: pick for pick in picks for trial in point_of[pick].trials}
    holding = Holding(budget.HELD * len(design.repeats), lambda trial: owner[trial].outlook(rung))
    for place, (pick, point) in enumerate(point_of.items()):
        if not point.chosen:
            pool = pool or Pool(design.grid, len(points))
            chosen = [one for one in picks if point_of[one].chosen]
            over = {
                one: all(t.ended or t.epochs >= rung for t in point_of[one].trials)
                for one in chosen
            }
            results = [(point_of[one].settings, one.outlook(rung)) for one in chosen if over[one]]
            found = pool.pick(results, [point_of[o].settings for o in chosen if not over[o]])
            # A place before a chosen one is a pick that a kill came before, and was paid for.
            is_new = place and not any(later.chosen for later in points[place:])
            if found is None or (
                is_new and sum(o.spent() for o in chosen) + rung > plan.for_picking
            ):
                shorten(place)
                del picks[place:]
                break
            settle(point, found)
        yield Round(_goals({pick: rung}, point_of), awaited=False, holding=holding)
    yield Round({})
    for step in plan.finish(picks):
        yield Round(_goals(step, point_of))
    yield Round(
        {}, stopped=[t for point in points for t in point.trials], stopped_keep_weights=True
    )


def _goals(step: Mapping[Any, int], point_of: Mapping[Candidate, Point]) -> dict[Trial, int]:
    return {
        trial: epoch if epoch < candidate.epochs else 0
        for candidate, epoch in step.items()
        for trial in point_of[candidate].trials
    }


def _candidate(design: Design, point: Point) -> Candidate:
    grid = design.grid
    varying = {key: point.settings[key] for key in grid.varying}
    merit = partial(_merit, grid.base.system, point)
    return Candidate.of(grid.base.settings.updated(point.settings), varying, merit)


def _pick(design: Design, point: Point) -> Pick:
    def merit(epoch: int) -> float | None:
        found = _merit(design.grid.base.system, point, epoch)
        return found[1] if found and found[0] else None

    def spent() -> int:
        """A failed trial is tried again by the next launch, so its first rung stays paid for."""
        rung = design.plan.rung
        return max(t.epochs if t.succeeded else max(t.epochs, rung) for t in point.trials)

    def can_go_on() -> bool:
        left = [trial for trial in point.trials if trial.status is not Status.FINISHED]
        return bool(left) and all(not t.failure and (t.checkpoint or t.reused_from) for t in left)

    fields: dict[str, Any] = vars(design.plan.training) | {"merit": merit}
    return Pick(**fields, spent=spent, can_go_on=can_go_on)


def _merit(system: System, point: Point, epoch: int) -> tuple[bool, float] | None:
    """Return a point's mean over its seeds. One that lacks a seed is behind all others."""
    name = system.objective
    merits = [
        system.signed_objective({name: trial.history[:epoch][-1]["metrics"][f"dev/best_{name}"]})
        for trial in point.trials
        if trial.epochs >= epoch or trial.succeeded
    ]
    return (len(merits) == len(point.trials), statistics.fmean(merits)) if merits else None
