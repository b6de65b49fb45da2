"""A sweep as the trials that a launch runs."""

import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from datamodules.files.cache import digest
from jobs.cluster.job_files import local_paths
from jobs.cluster.storage import scratch
from jobs.runners.evaluate import Evaluation
from jobs.runners.identity import annotation, by_content, identity
from jobs.runners.stand_ins import with_stand_ins
from jobs.runners.train import checked_corpus
from jobs.sweep.design import Design
from jobs.sweep.report import write_leaderboard, write_report
from jobs.sweep.results import Outcome, Point, ranked, ranked_points
from jobs.sweep.standings import Judge
from jobs.systems import Recipe
from jobs.tracking.run import Run
from jobs.trials.study import Study, Trial

_REDUCTION = 3


class Sweep(Study):
    def __init__(self, design: Design, workers: int) -> None:
        folds: list[int | None] = [*design.folds] or [None]
        self.corpora = {
            fold: checked_corpus(design.grid.common().updated(_on(fold)), workers, test=True)
            for fold in folds
        }
        self.grid = design.grid.fitted_to(*self.corpora.values())
        self.design, self.workers = replace(design, grid=self.grid), workers
        self.common = with_stand_ins(self.grid.common(), self.corpora[folds[0]], workers)
        self.system = self.common.system
        numbers, repeats = count(1), design.repeats
        self.points = [
            Point(point, [self._trial(next(numbers), point, repeat) for repeat in repeats])
            for point in design.points()
        ]
        self.trials = [trial for point in self.points for trial in point.trials]
        self.name = "-".join(filter(None, (self.common.preset, design.label, self._digest()[:12])))
        self.evaluation: Evaluation | None = None
        """The saved model's, once there is one."""
        self.page: Path | None = None
        """The final report, once it is written."""
        self._judge = Judge(self.system)
        self._halving: dict[str, _Halving] = {}
        self._peers: dict[Trial, _Halving] = {}

    def recipe(self, trial: Trial) -> Recipe:
        return with_stand_ins(self.grid.recipe(trial.point), self.corpus(trial), self.workers)

    def corpus(self, trial: Trial) -> Corpus[Any]:
        return self.corpora[trial.point.get("fold")]

    def title(self, trial: Trial) -> str:
        return self.design.title(trial)

    def paths(self) -> Iterable[str]:
        changes = [{key: value} for key in self.grid.varying for value in self.grid.axes[key]]
        settings = (self.common.settings.updated(change) for change in changes or [{}])
        return {path for each in settings for path in local_paths(each).values()}

    def describe(self, parent: Run) -> None:
        design, corpus = self.design, self.corpus(self.trials[0])
        axes = {key: self.grid.axes[key] for key in self.grid.varying}
        axes |= {key: sorted({r[key] for r in design.repeats}) for key in design.repeats[0]}
        parent.describe(
            self.common, corpus, self.workers, trials=len(design), asha=design.asha, **axes
        )

    def summarise(self, parent: Run) -> None:
        outcome = self.outcome(parent)
        parent.log(tags={"unfinished": outcome.unfinished})
        parent.write("ranking.json", json.dumps(outcome.as_json(), indent=2))
        if outcome.points:
            with scratch() as folder:
                if self.page:  # the leaderboard names runs, which MLflow may have made only since
                    shutil.copy(self.page, folder)
                    write_leaderboard(self.grid, outcome, folder)
                else:
                    write_report(self.design, self.name, self.workers, outcome, folder)
                parent.keep(folder)

    def tags(self) -> dict[Trial, dict[str, str]]:
        """Without p, which would change in every run with every new leader."""
        standings = self._judge.standings(ranked_points(self.points, self.system))
        judged = (trial for trial in self.trials if trial.number in standings)
        return {trial: {"versus_winner": standings[trial.number].verdict} for trial in judged}

    def rows(self) -> dict[str, Sequence[Trial]]:
        rivals = self._by_fold(self.points).values() or [self.points]
        finalists = [best for points in rivals for best in ranked_points(points, self.system)[:1]]
        return {self.design.label or self.common.preset: [t for p in finalists for t in p.trials]}

    def stops(self, trial: Trial, epoch: int) -> bool:
        if not self.design.asha:
            return False
        objective = self.system.objective
        best = trial.history[epoch - 1]["metrics"][f"dev/best_{objective}"]
        return self._halving_of(trial).stops(trial.key, epoch, self.system.merit({objective: best}))

    def spare(self) -> Iterable[Trial]:
        """All but the best points, and each fold's best, which is to be scored on its test."""
        holding = (p for p in self.points if any(trial.files for trial in p.trials))
        over = [point for point in holding if all(trial.ended for trial in point.trials)]
        wanted = self._leading(over, self.design.keep)
        for points in self._by_fold(over).values():
            wanted |= self._leading(points, 1)
        return [trial for point in over for trial in point.succeeded if trial not in wanted]

    def outcome(self, parent: Run) -> Outcome:
        points = ranked_points(self.points, self.system)
        folds = {
            fold: best
            for fold, rivals in self._by_fold(self.points).items()
            for best in ranked_points(rivals, self.system)[:1]
        }
        return Outcome(
            parent,
            [trial for point in points for trial in ranked(point.trials, self.system)],
            [trial for trial in self.trials if trial.failure],
            self.evaluation,
            points,
            sum(not trial.ended for trial in self.trials),
            self._judge.standings(points),
            sum(len(corpus.split("dev")) for corpus in self.corpora.values()),
            folds,
            self.common.stand_ins,
        )

    def _by_fold(self, points: Sequence[Point]) -> dict[int, list[Point]]:
        """Each point with one fold's trials alone. Empty unless there are several folds."""
        folds = self.design.folds if len(self.design.folds) > 1 else ()
        return {fold: [point.on(fold) for point in points] for fold in folds}

    def _leading(self, points: Sequence[Point], most: int) -> set[Trial]:
        """A point that lacks a repeat may yet get it, so its mean so far can save it too."""
        ranking = ranked_points(points, self.system)
        by_mean = sorted(ranking, key=lambda point: -point.merit(self.system))
        return {trial for point in (*ranking[:most], *by_mean[:most]) for trial in point.trials}

    def _halving_of(self, trial: Trial) -> "_Halving":
        """A trial is measured against those with the same seed, fold and first stopping epoch."""
        if trial not in self._peers:
            first = self.recipe(trial).settings.first_stopping_epoch
            group = str([first, *(trial.point[key] for key in self.design.repeats[0])])
            if group not in self._halving:
                self._halving[group] = _Halving(first, self._most_epochs())
            self._peers[trial] = self._halving[group]
        return self._peers[trial]

    def _trial(self, number: int, point: dict[str, Any], repeat: dict[str, int]) -> Trial:
        # By place on each axis, as a path's text may change while its contents do not.
        places = [(key, self.grid.axes[key].index(point[key])) for key in self.grid.varying]
        return Trial(
            number, point | repeat, key=digest(sorted(places), sorted(repeat.items()))[:16]
        )

    def _digest(self) -> str:
        design, settings = self.design, self.common.settings
        axes = [
            (key, [by_content(settings.updated({key: v}))[key] for v in self.grid.axes[key]])
            for key in sorted(self.grid.varying)
        ]
        values = [*settings.flat().values(), *(value for _, axis in axes for value in axis)]
        corpora = [
            (corpus.fingerprint, corpus.singletons, *annotation(corpus, values))
            for corpus in self.corpora.values()
        ]
        choices = design.asha, design.size, design.seeds, list(design.folds), self.workers
        return digest(identity(self.common), axes, corpora, choices)

    def _most_epochs(self) -> int:
        return int(max(self.grid.axes.get("epochs", [self.common.settings.epochs])))


def _on(fold: int | None) -> dict[str, int]:
    return {} if fold is None else {"fold": fold}


@dataclass(frozen=True)
class _Named:
    trial_id: str


class _Halving:
    """Tune's ASHA, told of trials by their lasting names so that it can be replayed."""

    def __init__(self, first: int, epochs: int) -> None:
        from ray.tune.schedulers import ASHAScheduler

        self.scheduler: Any = ASHAScheduler(
            "epoch", "merit", "max", epochs + 1, grace_period=first, reduction_factor=_REDUCTION
        )

    def stops(self, key: str, epoch: int, merit: float) -> bool:
        if epoch == 1:
            self.scheduler.on_trial_add(None, _Named(key))
        result = {"epoch": epoch, "merit": merit}
        return bool(self.scheduler.on_trial_result(None, _Named(key), result) == "STOP")
