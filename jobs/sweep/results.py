"""What a sweep found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.table import Column, Table

from jobs.evaluate import Evaluation
from jobs.events import Epoch
from jobs.sweep.grid import Grid
from jobs.systems import System
from jobs.tracking import Run

_ROWS_SHOWN = 20


@dataclass(eq=False)
class Trial:
    number: int
    point: dict[str, Any]
    run: Run
    folder: Path
    epochs: int = 0
    best: Epoch | None = None
    failure: str = ""
    ended: bool = False
    uploaded: bool = False

    @property
    def scores(self) -> dict[str, float]:
        """On dev, at the best epoch."""
        metrics = self.best.metrics if self.best else {}
        return {k.removeprefix("dev/"): v for k, v in metrics.items() if k.startswith("dev/")}

    def as_json(self) -> dict[str, Any]:
        return {"trial": self.number, "run": self.run.id, "settings": self.point} | (
            {"failure": self.failure} if self.failure else {"dev": self.scores}
        )


def ranked(trials: Iterable[Trial], system: System) -> list[Trial]:
    """The trials that succeeded, best on dev first. The earlier of two equals leads."""
    finished = [trial for trial in trials if trial.ended and not trial.failure]
    return sorted(finished, key=lambda trial: (-system.merit(trial.scores), trial.number))


@dataclass(frozen=True)
class Outcome:
    run: Run
    ranking: Sequence[Trial]
    failed: Sequence[Trial]
    test: Evaluation | None
    """The winner's, where any trial succeeded."""

    def as_json(self) -> dict[str, Any]:
        return {
            "run": self.run.id,
            "ranking": [trial.as_json() for trial in self.ranking],
            "failed": [trial.as_json() for trial in self.failed],
            "model": str(self.test.model.folder) if self.test else None,
            "test": self.test.scores.as_json() if self.test else None,
        }

    def table(self, grid: Grid) -> Table:
        """The best trials. Scores are on dev, at each trial's best epoch."""
        names = [name for name in grid.base.system.task.headline if name in self.ranking[0].scores]
        stand_in = grid.common().stand_in
        table = Table(
            *(Column(header, overflow="fold") for header in ("trial", *grid.varying, "epoch")),
            *(Column(name, no_wrap=True) for name in names),
            title="Ranking on dev",
            caption=f"Stand-in: {stand_in}" if stand_in else None,
            box=None,
        )
        for trial in self.ranking[:_ROWS_SHOWN]:
            point = (trial.point[key] for key in grid.varying)
            cells = trial.number, *point, int(trial.scores["best_epoch"])
            table.add_row(*map(str, cells), *(f"{trial.scores[name]:.4f}" for name in names))
        return table
