"""What a table adds to the trainings that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import Cell, analysed_beside
from jobs.scoring.repeats import Summary, figure
from jobs.trials.launch import Launch


class Layout(ABC):
    header: Sequence[str]
    """After the corpus and the system, and starting with one more label."""
    legend: ClassVar[str] = ""
    every_system: ClassVar[bool] = True
    """False where the paper shows ELMo and SpanBERT-large alone."""

    def vary(self, cell: Cell, seeds: int | None) -> None:
        """Add the variants that must be trained. `seeds` is None unless the user chose it."""
        return

    def analyse(self, cells: Sequence[Cell], launch: Launch) -> None:
        """Fill in the cells' `analyses`."""
        return

    def beside(self, cell: Cell) -> str:
        """The paper's system that the cell is shown with."""
        return cell.system if self.every_system else analysed_beside(cell.system)

    def published(self, cell: Cell) -> dict[str, float]:
        return published.scores(self.beside(cell), cell.beside)

    @abstractmethod
    def rows(self, cell: Cell, theirs: Summary) -> Iterator[list[str]]:
        """Its corpus, its system and what `header` names. `theirs` is what `published` gives."""


def labels(cell: Cell) -> list[str]:
    """What starts a row that has figures of ours."""
    return [cell.recipe.corpus, cell.system + "*" * bool(cell.recipe.stand_in)]


def both_labels(cell: Cell) -> tuple[list[str], list[str]]:
    """What starts a row of ours, and the paper's under it."""
    paper = "paper" if cell.recipe.corpus == cell.beside else f"paper, on {cell.beside}"
    return [*labels(cell), "ours"], [cell.recipe.corpus, cell.system, paper]


def percent(figures: Mapping[str, tuple[float, float | None]], name: str) -> str:
    return figure(*figures[name], decimals=1, scale=100) if name in figures else ""


def change(figures: Summary, variant: str) -> str:
    """In CoNLL points, from the plain system."""
    if not {"conll", f"{variant}/conll"} <= figures.keys():
        return ""
    return f"{100 * (figures[f'{variant}/conll'][0] - figures['conll'][0]):+.1f}"
