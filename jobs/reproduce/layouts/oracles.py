"""Table 4: each system with each oracle. Gold mentions need a training, and the others do not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from jobs.cluster.storage import Storage, scratch
from jobs.models import Model
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import Cell
from jobs.reproduce.layouts.lu_ng import ResultsLayout, both_labels, change, percent
from jobs.runners.evaluate import evaluate
from jobs.scoring.repeats import Summary
from jobs.tracking.run import describe_error
from jobs.trials.launch import Launch

_TRAINED, *_APPLIED = published.ORACLES


class OracleLayout(ResultsLayout):
    header = ("figures", "none", *(t for name in published.ORACLES for t in (name, "gain")))
    legend = "CoNLL with each oracle."

    def vary(self, cell: Cell, seeds: int | None) -> None:
        cell.vary("oracle", _TRAINED)

    def analyse(self, cells: Sequence[Cell], launch: Launch, folder: Path) -> None:
        scored = [(cell, trial) for cell in cells for trial in cell.trials if trial.test]
        jobs = [(cell, trial, oracle) for cell, trial in scored for oracle in _APPLIED]
        results = launch.measure(_score, [job[1:] for job in jobs])
        for (cell, trial, oracle), result in zip(jobs, results, strict=True):
            if isinstance(result, BaseException):
                cell.unanalysed = f"{oracle}: {describe_error(result)}"
            else:
                named = {f"{oracle}/{name}": value for name, value in result.items()}
                cell.analyses.setdefault(trial, {}).update(named)

    def published(self, cell: Cell) -> dict[str, float]:
        return super().published(cell) | published.with_oracles(cell.system, cell.beside)

    def rows(self, cell: Cell, theirs: Summary) -> Iterator[list[str]]:
        for start, figures in zip(both_labels(cell), (cell.summary, theirs), strict=True):
            row = [*start, percent(figures, "conll")]
            for oracle in published.ORACLES:
                row += percent(figures, f"{oracle}/conll"), change(figures, oracle)
            yield row


def _score(files: Storage, corpus: Corpus[Any], oracle: str) -> dict[str, float]:
    with scratch() as folder:
        (files / "model").download(folder)
        plain = Model.open(folder)
        model = replace(plain, recipe=plain.recipe.updated({"oracle": oracle}))
        return evaluate(model, corpus, "test").scores.flat()
