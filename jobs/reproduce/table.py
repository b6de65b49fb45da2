"""A paper's table, and our figures for it."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from datamodules.files.storage import staged
from jobs.cluster.storage import Storage
from jobs.scoring.repeats import Summary, figure, summarised
from jobs.sheet import Sheet
from jobs.systems import Recipe
from jobs.trials.study import Trial

_UNFINISHED = "unfinished: run the same command to resume"


@dataclass(frozen=True)
class Reproduced:
    sheet: Sheet
    json: dict[str, Any]
    folder: Path
    complete: bool = True
    """False if a training failed, or if there is no score at all."""

    def write(self, name: str) -> None:
        self.sheet.write(self.folder, name)
        with staged(self.folder / f"{name}.json") as draft:
            draft.write_text(json.dumps(self.json, indent=2) + "\n")


def why_unscored(trials: Sequence[Trial]) -> str:
    """Empty if all have a score on test."""
    causes = (t.failure or t.untested or _UNFINISHED for t in trials if not t.test)
    return next(causes, "")


def is_complete(trials: Sequence[Trial]) -> bool:
    return any(t.test for t in trials) and not any(t.failure or t.untested for t in trials)


@dataclass(frozen=True)
class Row:
    preset: str
    published: Mapping[str, float]
    seeded: bool = True
    """False where every seed gives the same result, so that one run is enough."""


@dataclass
class RowResult:
    row: Row
    recipe: Recipe
    trials: list[Trial] = field(default_factory=list)
    """One a seed."""
    files: dict[Trial, Storage] = field(default_factory=dict)
    """Each scored one's `model` and `predictions`."""

    def summary(self) -> Summary:
        return summarised([trial.test for trial in self.trials if trial.test])

    def as_json(self) -> dict[str, Any]:
        return {
            "published": dict(self.row.published),
            "test": {name: {"mean": m, "spread": s} for name, (m, s) in self.summary().items()},
            "runs": [{**t.point, "run": t.run and t.run.id, "test": t.test} for t in self.trials],
            "stand_in": self.recipe.stand_in or None,
            "problem": why_unscored(self.trials) or None,
        }


@dataclass(frozen=True)
class PaperTable:
    name: str
    title: str
    columns: Mapping[str, str]
    """A flat score's name to its heading."""
    rows: Sequence[Row]
    report: Callable[[Sequence[RowResult], Path], None] | None = None
    """Writes an analysis across the scored rows into a folder."""

    def sheet(self, results: Sequence[RowResult]) -> Sheet:
        notes = ["Test set. Mean ±standard deviation over seeds, beside the published figure."]
        header = ["preset", *(text for name in self.columns.values() for text in (name, "paper"))]
        rows = []
        for result in results:
            row, summary, stand_in = result.row, result.summary(), result.recipe.stand_in
            cells = [row.preset + "*" * bool(stand_in)]
            for name in self.columns:
                cells.append(figure(*summary[name], decimals=3) if name in summary else "")
                cells.append(f"{row.published[name]:.2f}" if name in row.published else "")
            rows.append(cells)
            if stand_in:
                notes.append(f"* {row.preset} is a stand-in: {stand_in}.")
            if problem := why_unscored(result.trials):
                notes.append(f"Not scored, {row.preset}: {problem}.")
        return Sheet(self.title, header, rows, 1, notes)
