"""What a paper's table says about its cells, and about how they are shown."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from jobs.reproduce.cells import Cell, with_variants
from jobs.sheet import Sheet
from jobs.trials.launch import Launch

Shown = tuple[Sheet, dict[str, Any]]
"""A table for people, and its JSON."""


@dataclass(frozen=True)
class Layout(ABC):
    """One table of a paper."""

    name: str
    paper: ClassVar[str]
    study: ClassVar[str]
    """The name of the state and the parent run that all of the paper's tables share."""
    folder: ClassVar[str]
    """How the name of the output's folder starts."""
    artifacts: ClassVar[str] = ""
    """Where the parent run keeps the output, if not under its folder's name."""
    seeds: ClassVar[int] = 1
    """How often a cell is trained by default."""
    trains: ClassVar[bool] = True
    partial: ClassVar[bool] = True
    """Whether the other cells still run when one's corpus or weights are missing."""

    @abstractmethod
    def cells(self, only: Sequence[str], corpus: str | None, paper_settings: bool) -> list[Cell]:
        """Return the cells that the flags choose, with the presets' settings."""

    def vary(self, cell: Cell, seeds: int | None) -> None:
        """Add the variants that must be trained. `seeds` is None unless the user chose it."""
        return

    def trainings(self, cell: Cell) -> int:
        """Return how many trainings stand behind what is shown of a cell."""
        return sum(len(each.trials) for each in with_variants([cell]))

    def analyse(self, cells: Sequence[Cell], launch: Launch, folder: Path) -> None:
        """Fill in the cells' `analyses`, or write further pages in the output's folder."""
        return

    @abstractmethod
    def show(self, cells: Sequence[Cell]) -> Mapping[str, Shown]:
        """Return each table to write, by its files' stem. The first is the one to print."""

    @abstractmethod
    def logged(self, cell: Cell) -> tuple[str, dict[str, float]]:
        """Return a cell's name in MLflow, and its metrics for the parent run."""
