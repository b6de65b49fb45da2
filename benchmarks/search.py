"""Replays the sweeps' schedulers on stored learning curves.

FOLDER holds one JSON file a task: `higher_is_better`, and `trials`, each with its `settings` and
its `curve`, which has a dev score for every epoch. Points are drawn from each task again and
again, and a scheduler sees only the epochs that it has trained.

found    how often its best score is the best of the drawn points' whole curves
regret   its gap to that score, over the median point's gap
cost     the share of the epochs that it trained

With --budget-share, the search within a budget and Optuna each get that share of the epochs of
every grid of 150 points or more, and train eight trials at a time.
"""

import argparse
import json
import random
import statistics
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from jobs.sweep.asha import Asha
from jobs.sweep.budget import Budget, Pick, next_pick
from jobs.sweep.gaussian_process import positions
from jobs.sweep.halving import Candidate, halve, held

POINTS, DRAWS, WHOLE_DRAWS = 27, 200, 20
RATES = ("learning_rate", "encoder_lr", "task_lr")
AT_ONCE, LARGE_GRID = 8, 150
BUDGET_DRAWS = {"budget": 40, "optuna": 10}
FIGURES = ("found", "regret", "cost")


@dataclass
class Replayed:
    settings: dict[str, Any]
    best: list[float]
    """The best score up to each epoch. Higher is better."""
    trained: int = 0
    again: int = 0
    """The epochs that it was trained again, as its weights had not been kept."""

    def best_by(self, epoch: int) -> float:
        if not 0 < epoch <= self.trained:
            raise AssertionError("the scheduler read an epoch that it did not train")
        return self.best[epoch - 1]


def halving(trials: Sequence[Replayed]) -> None:
    candidates = {Candidate(t.settings, len(t.best), t.best_by, rates=RATES): t for t in trials}
    holding: Sequence[Candidate] = []
    for goals in halve(list(candidates)):
        for candidate, epoch in goals.items():
            trial = candidates[candidate]
            if candidate not in holding and epoch > trial.trained:
                trial.again += trial.trained
            trial.trained = epoch
        ranking = sorted(goals, key=lambda one: one.merit(goals[one]), reverse=True)
        holding = ranking[: held(len(goals), len(trials))]


def asha(trials: Sequence[Replayed]) -> None:
    scheduler = Asha(1, max(len(trial.best) for trial in trials))
    for number, trial in enumerate(trials):
        while trial.trained < len(trial.best):
            trial.trained += 1
            if scheduler.stops(str(number), trial.trained, trial.best_by(trial.trained)):
                break


def budget(trials: Sequence[Replayed], epochs: int) -> None:
    """Pick in waves, each of which sees only the waves before it."""
    plan = Budget(epochs, Candidate({}, len(trials[0].best), lambda _: None))
    untried = dict(zip(map(tuple, positions([t.settings for t in trials])), trials, strict=True))
    picks: dict[Pick, Replayed] = {}
    results: dict[Any, float | None] = {}
    while untried and len(picks) < plan.picks:
        wave: dict[Any, Pick] = {}
        for _ in range(min(AT_ONCE, plan.picks - len(picks), len(untried))):
            at = list(untried)[next_pick(list(untried), results, list(wave))]
            wave[at] = _pick(trial := untried.pop(at))
            picks[wave[at]], trial.trained = trial, plan.rung
        results |= {at: pick.outlook(plan.rung) for at, pick in wave.items()}
    for goals in plan.finish(list(picks)):
        for pick, epoch in goals.items():
            picks[pick].trained = epoch


def _pick(trial: Replayed) -> Pick:
    def merit(epoch: int) -> float | None:
        return trial.best_by(epoch) if epoch <= trial.trained else None

    length = len(trial.best)
    return Pick(
        {}, length, merit, spent=lambda: trial.trained, can_go_on=lambda: trial.trained < length
    )


def optuna(trials: Sequence[Replayed], epochs: int) -> None:
    """Run multivariate TPE with Hyperband. A point that it repeats, or a gap, costs nothing."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    length, keys = len(trials[0].best), list(trials[0].settings)
    by_point = {tuple(t.settings.values()): t for t in trials}
    axes = {key: sorted({t.settings[key] for t in trials}) for key in keys}
    seed = zlib.crc32(str([t.settings for t in trials]).encode())
    study = optuna.create_study(
        study_name=str(seed),  # which decides each trial's bracket
        direction="maximize",
        sampler=optuna.samplers.TPESampler(multivariate=True, constant_liar=True, seed=seed),
        pruner=optuna.pruners.HyperbandPruner(1, length, 3),
    )
    running: list[tuple[Any, Replayed, int]] = []
    while epochs and (running or len(study.get_trials(False)) < 2 * len(trials)):
        while len(running) < AT_ONCE and len(study.get_trials(False)) < 2 * len(trials):
            asked = study.ask()
            point = tuple(axes[k][asked.suggest_int(k, 0, len(axes[k]) - 1)] for k in keys)
            if point in by_point:
                running.append((asked, by_point[point], 1))
            else:
                study.tell(asked, state=optuna.trial.TrialState.PRUNED)
        if not running:
            return
        asked, trial, epoch = running.pop(0)
        if epoch > trial.trained:
            trial.trained, epochs = epoch, epochs - 1
        asked.report(trial.best_by(epoch), epoch)
        if epoch == length:
            study.tell(asked, trial.best_by(epoch))
        elif asked.should_prune():
            study.tell(asked, state=optuna.trial.TrialState.PRUNED)
        else:
            running.append((asked, trial, epoch + 1))


def replay(
    scheduler: Callable[[Sequence[Replayed]], None], task: dict[str, Any], whole: bool, draws: int
) -> dict[str, float]:
    """The mean of each figure over the draws."""
    sign, rows = 1 if task["higher_is_better"] else -1, []
    curves = [
        (trial["settings"], list(accumulate((sign * value for value in trial["curve"]), max)))
        for trial in task["trials"]
    ]
    size = len(curves) if whole else min(POINTS, len(curves))
    for draw in range(draws):
        trials = [Replayed(*curve) for curve in random.Random(draw).sample(curves, size)]
        scheduler(trials)
        finals = [trial.best[-1] for trial in trials]
        gap = max(finals) - max(t.best_by(t.trained) for t in trials if t.trained)
        typical = max(finals) - statistics.median(finals)
        cost = sum(t.trained + t.again for t in trials) / sum(len(trial.best) for trial in trials)
        rows.append({"found": gap == 0, "regret": gap and gap / (typical or gap), "cost": cost})
    return _means(rows)


def _within(search: Callable[..., None], task: dict[str, Any], share: float) -> dict[str, float]:
    epochs = int(share * sum(len(trial["curve"]) for trial in task["trials"]))
    return replay(partial(search, epochs=epochs), task, True, BUDGET_DRAWS[search.__name__])


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: statistics.fmean(row[name] for row in rows) for name in FIGURES}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--whole", action="store_true", help=f"whole grids, not {POINTS} points")
    parser.add_argument("--budget-share", type=float, metavar="S", help="of the epochs, as in 0.1")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    tasks = [json.loads(path.read_bytes()) for path in sorted(options.folder.glob("*.json"))]
    if not tasks:
        parser.error(f"{options.folder} holds no *.json file")
    if (share := options.budget_share) is None:
        draws = WHOLE_DRAWS if options.whole else DRAWS
        results = {
            each.__name__: _means([replay(each, task, options.whole, draws) for task in tasks])
            for each in (halving, asha)
        }
    else:
        large = [task for task in tasks if len(task["trials"]) >= LARGE_GRID] or tasks
        if not all(1 <= share * len(task["trials"]) <= len(task["trials"]) for task in large):
            parser.error("--budget-share must be at most 1, and pay for one whole training")
        results = {
            search.__name__: _means([_within(search, task, share) for task in large])
            for search in (budget, optuna)
        }
    if options.json:
        print(json.dumps(results))
        return
    print("scheduler", *(f"{name:>7}" for name in FIGURES))
    for name, figures in results.items():
        print(f"{name:9}", *(f"{figure:7.3f}" for figure in figures.values()))


if __name__ == "__main__":
    main()
