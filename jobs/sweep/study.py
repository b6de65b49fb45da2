"""A sweep as the trials that a launch runs."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import count, product
from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from jobs.cluster.job_files import local_paths
from jobs.cluster.storage import scratch
from jobs.runners.evaluate import Evaluation
from jobs.runners.stand_ins import with_stand_ins
from jobs.runners.train import checked_corpus
from jobs.sweep import naming
from jobs.sweep.asha import Asha
from jobs.sweep.design import Design
from jobs.sweep.report import write_leaderboard, write_report
from jobs.sweep.results import Outcome, Point, ranked, ranked_points
from jobs.sweep.schedule import scheduled
from jobs.sweep.standings import Judge
from jobs.systems import Recipe
from jobs.tracking.run import Run
from jobs.trials.study import Records, Round, Study, Trial


class Sweep(Study):
    one_system = True

    def __init__(self, design: Design, workers: int) -> None:
        @cache
        def corpus_of(fold: int | None) -> Corpus[Any]:
            return checked_corpus(design.grid.common().updated(_on(fold)), workers, test=True)

        folds: list[int | None] = [*design.folds] or [None]
        self.corpora, self._corpus_of = {fold: corpus_of(fold) for fold in folds}, corpus_of
        self.design, self.workers = design.fitted_to(*self.corpora.values()), workers
        self.grid = self.design.grid
        self.common = with_stand_ins(self.grid.common(), self.corpora[folds[0]], workers)
        self.system = self.common.system
        numbers, self._repeats = count(1), design.repeats
        self.points: list[Point] = []
        for settings in self.design.points():
            point = Point({}, [Trial(next(numbers), dict(repeat)) for repeat in self._repeats])
            if design.search != "optuna":
                self._settle(point, settings)
            self.points.append(point)
        self.trials = [trial for point in self.points for trial in point.trials]
        self.name = naming.sweep_name(self.design, list(self.corpora.values()), workers)
        self.evaluation: Evaluation | None = None
        """The saved model's, once there is one."""
        self.page: Path | None = None
        """The final report, once it is written."""
        self._judge = Judge(self.system)
        self._ashas: dict[str, Asha] = {}
        self._peers: dict[Trial, Asha] = {}
        self._holding: dict[int, Point] | None = None
        """By place: the points that may have a model to spare."""

    def recipe(self, trial: Trial) -> Recipe:
        return with_stand_ins(self.grid.recipe(trial.point), self.corpus(trial), self.workers)

    def corpus(self, trial: Trial) -> Corpus[Any]:
        return self.corpora[trial.point.get("fold")]

    def title(self, trial: Trial) -> str:
        return self.design.title(trial)

    def recipes(self, trials: Iterable[Trial]) -> list[Recipe]:
        if self.design.search != "optuna":
            return super().recipes(trials)
        first = self.grid.point(0)  # points are yet to be proposed, and may have any value
        changes = [{key: value} for key, values in self.grid.axes.items() for value in values]
        return [self.grid.recipe(first | change) for change in (*changes, *self._repeats)]

    def paths(self) -> Iterable[str]:
        changes = [{key: value} for key in self.grid.varying for value in self.grid.axes[key]]
        settings = (self.common.settings.updated(change) for change in changes or [{}])
        return {path for each in settings for path in local_paths(each).values()}

    def describe(self, parent: Run) -> None:
        design, corpus = self.design, self.corpus(self.trials[0])
        axes: dict[str, Any] = {key: self.grid.axes[key] for key in self.grid.varying}
        axes |= {key: str(span) for key, span in self.grid.ranges.items()}
        axes |= {key: sorted({r[key] for r in design.repeats}) for key in design.repeats[0]}
        how: dict[str, str] = {"scheduler": design.scheduler, "search": design.search}
        how |= {"asha": str(design.scheduler == "asha")}
        parent.describe(self.common, corpus, self.workers, trials=len(design), **how, **axes)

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
        """Without p, which would change in every run with every new best point."""
        standings = self._judge.standings(ranked_points(self.points, self.system))
        judged = (trial for trial in self.trials if trial.number in standings)
        return {trial: {"versus_winner": standings[trial.number].verdict} for trial in judged}

    def rows(self) -> dict[str, Sequence[Trial]]:
        if self.design.ablations:
            return {name: point.trials for name, point in self._ablation().items()}
        finalists = [trial for point in self._finalists() for trial in point.trials]
        return {self.design.label or self.common.preset: finalists}

    def restore(self, records: Callable[[], Records]) -> None:
        if self.design.search != "optuna":
            return
        for key, record in records().items():
            place, repeat = divmod(record.get("number", 0) - 1, len(self._repeats))
            if 0 <= place < len(self.points):
                for settings in self._readings(record["settings"]):
                    if naming.trial_key(self.grid, settings, self._repeats[repeat]) == key:
                        self._settle(self.points[place], settings)

    def rounds(self) -> Iterator[Round]:
        yield from scheduled(self.design, self.points, self._propose)
        while lacking := self._lacking_models():  # on a GPU, training again may change the winner
            yield Round(dict.fromkeys(lacking, 0), anew=True)

    def identity(self, trial: Trial) -> str:
        recipe, label = self.recipe(trial), self.design.label
        return naming.trial_identity(recipe, self.corpus(trial), self.workers, label)

    def may_reuse(self, name: str) -> bool:
        pattern = re.escape(naming.prefix(self.design)) + "[0-9a-f]" * naming.DIGITS
        return name != self.name and bool(re.fullmatch(pattern, name))

    def identities(self, name: str, records: Records) -> dict[str, str]:
        known = super().identities(name, records)
        if not any(record.get("history") for key, record in records.items() if key not in known):
            return known
        earlier = name, records, self.design, self._corpus_of, self.workers
        return naming.first_release_identities(*earlier) | known

    def epochs_left(self) -> float:
        """Without halving's plan, trials are taken to stop as early as the ended ones did."""
        planned = {t: t.point.get("epochs", self.common.settings.epochs) for t in self.trials}
        if self.design.scheduler == "halving":
            left = self.design.halving_share * sum(planned.values()) - sum(
                t.epochs for t in planned
            )
            return float(max(left, 1))
        shares = [t.epochs / epochs for t, epochs in planned.items() if t.succeeded]
        share = sum(shares) / len(shares) if shares else 1
        return float(sum(max(share * n - t.epochs, 1) for t, n in planned.items() if not t.ended))

    def stops(self, trial: Trial, epoch: int) -> bool:
        if self.design.scheduler != "asha":
            return False
        objective = self.system.objective
        best = trial.history[epoch - 1]["metrics"][f"dev/best_{objective}"]
        return self._asha_of(trial).stops(trial.key, epoch, self.system.merit({objective: best}))

    def spare(self, ended: Trial) -> Iterable[Trial]:
        """All but the best points, and each fold's best, which is to be scored on its test."""
        if self.design.ablations:
            return ()
        if self._holding is None:
            self._holding = dict(enumerate(self.points))
        place = (ended.number - 1) // len(self._repeats)
        self._holding[place] = self.points[place]
        self._holding = {at: p for at, p in sorted(self._holding.items()) if _models(p)}
        over = [p for p in self._holding.values() if all(trial.ended for trial in p.trials)]
        wanted = self._leading(over, self.design.keep)
        for points in self._by_fold(over).values():
            wanted |= self._leading(points, 1)
        return [trial for point in over for trial in _models(point) if trial not in wanted]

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
            sum(trial.trained for trial in self.trials),
            self._ablation(),
        )

    def _ablation(self) -> dict[str, Point]:
        return {self.design.name_of(p.settings): p for p in self.points if self.design.ablations}

    def _finalists(self) -> list[Point]:
        if self.design.ablations:
            return self.points
        rivals = self._by_fold(self.points).values() or [self.points]
        return [best for points in rivals for best in ranked_points(points, self.system)[:1]]

    def _lacking_models(self) -> list[Trial]:
        """Reused trials that are to be tested or saved, but lost their models where they lost."""
        wanted = [t for point in self._finalists() for t in point.succeeded if not t.test]
        for winner in ranked_points(self.points, self.system)[:1]:
            wanted += ranked(winner.trials, self.system)[:1]
        return [trial for trial in wanted if trial.reused_from and not trial.files]

    def _by_fold(self, points: Sequence[Point]) -> dict[int, list[Point]]:
        """Each point with one fold's trials alone. Empty unless several folds each choose one."""
        folds = self.design.folds if len(self.design.folds) > 1 else ()
        if self.design.ablations:
            return {}
        return {fold: [point.on(fold) for point in points] for fold in folds}

    def _leading(self, points: Sequence[Point], most: int) -> set[Trial]:
        """A point that lacks a repeat may yet get it, so its mean so far can save it too."""
        ranking = ranked_points(points, self.system)
        by_mean = sorted(ranking, key=lambda point: -point.merit(self.system))
        return {trial for point in (*ranking[:most], *by_mean[:most]) for trial in point.trials}

    def _asha_of(self, trial: Trial) -> Asha:
        """A trial is measured against those with the same seed, fold and first stopping epoch."""
        if trial not in self._peers:
            first = self.recipe(trial).settings.first_stopping_epoch
            group = str([first, *(trial.point[key] for key in self._repeats[0])])
            if group not in self._ashas:
                self._ashas[group] = Asha(first, self._most_epochs())
            self._peers[trial] = self._ashas[group]
        return self._peers[trial]

    def _settle(self, point: Point, settings: dict[str, Any]) -> None:
        point.settings.update(settings)
        for trial, repeat in zip(point.trials, self._repeats, strict=True):
            trial.point = settings | repeat
            trial.key = naming.trial_key(self.grid, settings, repeat)

    def _propose(self, place: int) -> None:
        if not self.points[place].trials[0].key:
            from jobs.sweep.proposals import propose

            earlier = [point for point in self.points if point.trials[0].key]
            self._settle(self.points[place], propose(self.grid, place, earlier))

    def _readings(self, stored: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """What a stored point may be now. A value that its axis lacks is a path that has moved."""
        options = (
            [stored[key]] if key in self.grid.ranges or stored.get(key) in axis else axis
            for key, axis in self.grid.axes.items()
        )
        return (dict(zip(self.grid.axes, values, strict=True)) for values in product(*options))

    def _most_epochs(self) -> int:
        return int(max(self.grid.axes.get("epochs", [self.common.settings.epochs])))


def _on(fold: int | None) -> dict[str, int]:
    return {} if fold is None else {"fold": fold}


def _models(point: Point) -> list[Trial]:
    """Not those of stopped trials that can resume, as a later epoch need not be a better one."""
    return [trial for trial in point.succeeded if trial.files and not trial.checkpoint]
