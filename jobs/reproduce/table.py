"""A paper's table, and our figures for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.table import Column, Table

from jobs.scoring.repeats import summarised
from jobs.systems import Recipe


@dataclass(frozen=True)
class Row:
    preset: str
    published: Mapping[str, float]
    seeded: bool = True
    """False where every seed gives the same result, so that one run is enough."""


@dataclass(frozen=True)
class Repeat:
    """One seed's run of a row."""

    seed: int
    run: str
    folder: Path
    test: Mapping[str, float]


@dataclass(frozen=True)
class RowResult:
    row: Row
    recipe: Recipe
    repeats: Sequence[Repeat]

    def summary(self) -> dict[str, tuple[float, float | None]]:
        """Mean and sample standard deviation of each score that every repeat has."""
        return summarised([repeat.test for repeat in self.repeats])

    def as_json(self) -> dict[str, Any]:
        return {
            "published": dict(self.row.published),
            "test": {name: {"mean": m, "spread": s} for name, (m, s) in self.summary().items()},
            "runs": [{"seed": r.seed, "run": r.run, "test": dict(r.test)} for r in self.repeats],
            "stand_in": self.recipe.stand_in or None,
        }


@dataclass(frozen=True)
class PaperTable:
    name: str
    title: str
    columns: Mapping[str, str]
    """A flat score's name to its heading."""
    rows: Sequence[Row]
    report: Callable[[Sequence[RowResult], Path], None] | None = None
    """Writes an analysis across the rows into a folder."""

    def render(self, results: Sequence[RowResult]) -> Table:
        notes = ["Test set. Mean ±standard deviation over seeds, beside the published figure."]
        headings = [text for name in self.columns.values() for text in (name, "paper")]
        table = Table(
            Column("preset", no_wrap=True),
            *(Column(heading, overflow="fold") for heading in headings),
            title=self.title,
            box=None,
            padding=(0, 1, 0, 0),
            caption_justify="left",
        )
        for result in results:
            row, summary, cells = result.row, result.summary(), []
            for name in self.columns:
                ours, theirs = summary.get(name), row.published.get(name)
                cells += [_figure(*ours) if ours else "", _short(theirs, 2) if theirs else ""]
            table.add_row(row.preset + "*" * bool(result.recipe.stand_in), *cells)
            if result.recipe.stand_in:
                notes.append(f"* {row.preset} is a stand-in: {result.recipe.stand_in}")
        table.caption = "\n".join(notes)
        return table


def _figure(mean: float, spread: float | None) -> str:
    return _short(mean, 3) + ("" if spread is None else f" ±{_short(spread, 3)}")


def _short(value: float, decimals: int) -> str:
    return f"{value:.{decimals}f}".removeprefix("0")
