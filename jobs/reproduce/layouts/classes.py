"""Table 5: each system on each resolution class, from its predictions on test."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from datamodules.errors import InputError
from datamodules.formats import read_documents
from datamodules.pairing import pair_documents
from jobs.analysis.classes import CLASSES, class_scores
from jobs.cluster.storage import scratch
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import Cell
from jobs.reproduce.layouts.lu_ng import ResultsLayout, labels, percent
from jobs.scoring.repeats import Summary
from jobs.trials.launch import Launch
from jobs.trials.trial import Trial

_FIGURES = ("size", "resolution_accuracy", "mention_recall")


class ClassLayout(ResultsLayout):
    header = ("class", "Size", "RA", "MD", "paper: Size", "RA", "MD")
    legend = "Size is the share of the key's mentions, RA resolution accuracy, MD mention recall."
    every_system = False

    def analyse(self, cells: Sequence[Cell], launch: Launch, folder: Path) -> None:
        for cell in cells:
            try:
                cell.analyses = {t: _classes(launch, t) for t in cell.trials if t.test}
            except InputError as error:
                cell.unanalysed = str(error)

    def published(self, cell: Cell) -> dict[str, float]:
        return published.classes(self.beside(cell), cell.beside)

    def rows(self, cell: Cell, theirs: Summary) -> Iterator[list[str]]:
        both = cell.summary, theirs
        for name in CLASSES:
            figures = (percent(each, f"{name}/{key}") for each in both for key in _FIGURES)
            yield [*labels(cell), name, *figures]


def _classes(launch: Launch, trial: Trial) -> dict[str, float]:
    with scratch() as folder:
        (launch.files(trial) / "predictions").download(folder)
        path, keys = folder / "test.conll", launch.states.study.corpus(trial).split("test")
        pairs = pair_documents(keys, read_documents(path, role="response"), path)
    return class_scores(*zip(*pairs, strict=True)).flat()
