"""A sweep whose points are systems to report, and do not compete."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from jobs.sweep.results import Outcome, Point
from jobs.sweep.study import Sweep
from jobs.tracking.run import Run
from jobs.trials.trial import Trial


class Ablation(Sweep):
    """The preset and single changes from it. Every trial is scored on test, and keeps its model."""

    def rows(self) -> dict[str, Sequence[Trial]]:
        return {name: point.trials for name, point in self._named().items()}

    def models_to_delete(self, ended: Trial) -> Iterable[Trial]:
        return ()

    def outcome(self, parent: Run) -> Outcome:
        return replace(super().outcome(parent), folds={}, ablation=self._named())

    def _finalists(self) -> list[Point]:
        return self.points

    def _named(self) -> dict[str, Point]:
        return {self.design.name_of(point.settings): point for point in self.points}
