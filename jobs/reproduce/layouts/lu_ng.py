"""What Lu and Ng's tables share: five systems on three corpora, with our figures beside theirs."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from datamodules.errors import unknown_name
from jobs.presets import find_preset
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import Cell, with_variants
from jobs.reproduce.layouts.base import Layout, Shown
from jobs.scoring.repeats import Summary, figure
from jobs.sheet import Sheet

_NEAREST = "ace"  # to a corpus that is not the paper's: it has singletons, as most open ones do
_ON_LITBANK = {
    "stanford": "stanford-litbank",
    "glove": "glove-litbank",
    "spanbert-base": "small-litbank",
}
_SMALLER = {"glove": "elmo", "spanbert-base": "spanbert-large"}


class LuNgLayout(Layout):
    """A table of Lu and Ng's."""

    paper, study, folder = "Lu and Ng (2020)", "lu-ng", "tables"
    every_system: ClassVar[bool] = True
    """False where the paper shows ELMo and SpanBERT-large alone."""

    @property
    def title(self) -> str:
        return f"Lu and Ng, Table {self.name.removeprefix('table')}"

    def cells(self, only: Sequence[str], corpus: str | None, paper_settings: bool) -> list[Cell]:
        laptop = corpus == "litbank" and not paper_settings
        chosen = [name.lower() for name in only]
        if not (chosen or self.every_system):
            chosen = list(_SMALLER if laptop else published.ANALYSED)
        presets = [f"{system}-{name}" for system in published.SYSTEMS for name in published.CORPORA]
        known = [*published.SYSTEMS, *([] if corpus else presets)]
        for name in chosen:
            if name not in known:
                raise unknown_name("system", name, known)
        return [
            _cell(system, name, laptop)
            for name in ([corpus] if corpus else published.CORPORA)
            for system in published.SYSTEMS
            if not chosen or {system, f"{system}-{name}"} & set(chosen)
        ]

    def beside(self, cell: Cell) -> str:
        """Return the paper's system that a cell is shown with."""
        if self.every_system or cell.system in published.ANALYSED:
            return cell.system
        return _SMALLER.get(cell.system, "elmo")

    def published(self, cell: Cell) -> dict[str, float]:
        return published.scores(self.beside(cell), cell.beside)

    def logged(self, cell: Cell) -> tuple[str, dict[str, float]]:
        corpus = cell.recipe.corpus if cell.recipe.corpus.isalnum() else "own"
        name, paper = f"{cell.system}-{corpus}", f"{self.beside(cell)}-{cell.beside}"
        ours = {f"test/{name}/{key}": mean for key, (mean, _) in cell.summary.items()}
        return name, ours | {f"published/{paper}/{k}": v for k, v in self.published(cell).items()}


class ResultsLayout(LuNgLayout):
    """A table of Lu and Ng's that shows scores on test."""

    legend: ClassVar[str] = ""

    @property
    @abstractmethod
    def header(self) -> Sequence[str]:
        """The headings after the corpus and the system, starting with one more label."""

    @abstractmethod
    def rows(self, cell: Cell, theirs: Summary) -> Iterator[list[str]]:
        """Yield a cell's rows: its corpus, its system and what `header` names."""

    def show(self, cells: Sequence[Cell]) -> Mapping[str, Shown]:
        rows, entries = list[list[str]](), []
        for cell in cells:
            theirs = self.published(cell)
            rows += self.rows(cell, {name: (value, None) for name, value in theirs.items()})
            paper = {"published_system": self.beside(cell), "published": theirs}
            entries.append(entry(cell) | paper | cell.as_json())
        remarks = [" ".join(filter(None, ["Test split.", self.legend, _repeats(cells)]))]
        if not self.every_system:
            borrowed = "; ".join(f"{self.beside(cell)} on {cell.beside}" for cell in cells)
            remarks.append(f"The paper's figures are, in turn, for {borrowed}.")
        header = ["corpus", "system", *self.header]
        sheet = Sheet(self.title, header, rows, 3, [*remarks, *notes(cells)])
        return {self.name: (sheet, {"cells": entries})}


def entry(cell: Cell) -> dict[str, Any]:
    """Return what names a cell in JSON."""
    names = {"system": cell.system, "corpus": cell.recipe.corpus, "preset": cell.recipe.preset}
    return names | {"published_on": cell.beside, "stand_in": cell.recipe.stand_in or None}


def notes(cells: Sequence[Cell]) -> list[str]:
    """Return a note on each stand-in, and on each cause of a missing score."""
    found, problems = [], dict[str, list[str]]()
    for cell in cells:
        name = f"{cell.system} on {cell.recipe.corpus}"
        if cell.recipe.stand_in:
            found.append(f"* {name} is a stand-in ({cell.recipe.preset}): {cell.recipe.stand_in}.")
        if cell.problem:
            problems.setdefault(cell.problem, []).append(name)
    return found + [f"Not scored, {'; '.join(names)}: {why}." for why, names in problems.items()]


def labels(cell: Cell) -> list[str]:
    """Return the start of a row that has figures of ours."""
    return [cell.recipe.corpus, cell.system + ("*" if cell.recipe.stand_in else "")]


def both_labels(cell: Cell) -> tuple[list[str], list[str]]:
    """Return the starts of a row of ours, and of the paper's under it."""
    paper = "paper" if cell.recipe.corpus == cell.beside else f"paper, on {cell.beside}"
    return [*labels(cell), "ours"], [cell.recipe.corpus, cell.system, paper]


def percent(figures: Mapping[str, tuple[float, float | None]], name: str) -> str:
    return figure(*figures[name], decimals=1, scale=100) if name in figures else ""


def change(figures: Summary, variant: str) -> str:
    """Return a variant's gain over the plain system, in CoNLL points."""
    if not {"conll", f"{variant}/conll"} <= figures.keys():
        return ""
    return f"{100 * (figures[f'{variant}/conll'][0] - figures['conll'][0]):+.1f}"


def _cell(system: str, corpus: str, laptop: bool) -> Cell:
    beside = corpus if corpus in published.CORPORA else _NEAREST
    recipe = find_preset(f"{system}-{beside}").updated({}, corpus)
    if laptop and system in _ON_LITBANK:
        small = find_preset(_ON_LITBANK[system])
        recipe = replace(recipe.updated(small.settings.flat()), preset=small.preset)
    return Cell(system, beside, recipe)


def _repeats(cells: Sequence[Cell]) -> str:
    counts = {len(cell.trials) for cell in with_variants(cells) if cell.trials}
    if max(counts, default=1) == 1:
        return "One seed."
    others = ", and one seed where there is no ±" if min(counts) == 1 else ""
    return f"Mean ±standard deviation over {max(counts)} seeds{others}."
