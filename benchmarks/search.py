"""Replays the sweeps' schedulers on stored learning curves.

FOLDER holds one JSON file a task: `higher_is_better`, and `trials`, each with its `settings` and
its `curve`, which has a dev score for every epoch. Points are drawn from each task again and
again, and a scheduler sees only the epochs that it has trained.

found    how often its best score is the best of the drawn points' whole curves
regret   its gap to that score, over the median point's gap
cost     the share of the epochs that it trained
"""

import argparse
import json
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from jobs.sweep.asha import Asha
from jobs.sweep.halving import Candidate, halve

POINTS, DRAWS, WHOLE_DRAWS = 27, 200, 20
RATES = ("learning_rate", "encoder_lr", "task_lr")
FIGURES = ("found", "regret", "cost")


@dataclass
class Replayed:
    settings: dict[str, Any]
    best: list[float]
    """The best score up to each epoch. Higher is better."""
    trained: int = 0

    def best_by(self, epoch: int) -> float:
        if epoch > self.trained:
            raise AssertionError("the scheduler read an epoch that it did not train")
        return self.best[epoch - 1]


def halving(trials: Sequence[Replayed]) -> None:
    candidates = {Candidate(t.settings, len(t.best), t.best_by, rates=RATES): t for t in trials}
    for goals in halve(list(candidates)):
        for candidate, epoch in goals.items():
            candidates[candidate].trained = epoch


def asha(trials: Sequence[Replayed]) -> None:
    scheduler = Asha(1, max(len(trial.best) for trial in trials))
    for number, trial in enumerate(trials):
        while trial.trained < len(trial.best):
            trial.trained += 1
            if scheduler.stops(str(number), trial.trained, trial.best_by(trial.trained)):
                break


def replay(
    scheduler: Callable[[Sequence[Replayed]], None], task: dict[str, Any], whole: bool
) -> dict[str, float]:
    """The mean of each figure over the draws."""
    sign, rows = 1 if task["higher_is_better"] else -1, []
    curves = [
        (trial["settings"], list(accumulate((sign * value for value in trial["curve"]), max)))
        for trial in task["trials"]
    ]
    size = len(curves) if whole else min(POINTS, len(curves))
    for draw in range(WHOLE_DRAWS if whole else DRAWS):
        trials = [Replayed(*curve) for curve in random.Random(draw).sample(curves, size)]
        scheduler(trials)
        finals = [trial.best[-1] for trial in trials]
        gap = max(finals) - max(trial.best_by(trial.trained) for trial in trials)
        typical = max(finals) - statistics.median(finals)
        cost = sum(trial.trained for trial in trials) / sum(len(trial.best) for trial in trials)
        rows.append({"found": gap == 0, "regret": gap and gap / (typical or gap), "cost": cost})
    return _means(rows)


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: statistics.fmean(row[name] for row in rows) for name in FIGURES}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--whole", action="store_true", help=f"whole grids, not {POINTS} points")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    tasks = [json.loads(path.read_bytes()) for path in sorted(options.folder.glob("*.json"))]
    if not tasks:
        parser.error(f"{options.folder} holds no *.json file")
    results = {
        scheduler.__name__: _means([replay(scheduler, task, options.whole) for task in tasks])
        for scheduler in (halving, asha)
    }
    if options.json:
        print(json.dumps(results))
        return
    print("scheduler", *(f"{name:>7}" for name in FIGURES))
    for name, figures in results.items():
        print(f"{name:9}", *(f"{figure:7.3f}" for figure in figures.values()))


if __name__ == "__main__":
    main()
