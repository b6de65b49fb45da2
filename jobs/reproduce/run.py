"""Trains the cells of a table that are missing, and reports them all."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from datamodules.errors import InputError
from datamodules.files.cache import digest
from jobs.console import messages
from jobs.reproduce import cost
from jobs.reproduce.cells import Cell, Cells, change_settings, with_variants
from jobs.reproduce.layouts.base import Layout
from jobs.runners.outputs import write_text
from jobs.sheet import Sheet
from jobs.tracking.run import Run
from jobs.trials.launch import LaunchOptions, launched
from jobs.trials.mlflow_sync import MlflowSync


@dataclass(frozen=True)
class Reproduced:
    sheet: Sheet
    json: dict[str, Any]
    folder: Path
    complete: bool
    """False if a training or an analysis failed, or if there is no score at all."""


def plan_cells(
    layout: Layout,
    only: Sequence[str] = (),
    corpus: str | None = None,
    changes: Mapping[str, Any] | None = None,
    paper_settings: bool = False,
    seeds: int | None = None,
) -> list[Cell]:
    """Return the cells that a command's flags ask for, with their variants."""
    cells = layout.cells(only, corpus, paper_settings)
    change_settings(cells, changes or {})
    for cell in cells:
        layout.vary(cell, seeds)
    return cells


def plan_studies(layout: Layout, cells: Sequence[Cell], seeds: int, workers: int) -> list[Cells]:
    """Give the cells their trials, in a study for each number of workers that they take."""
    studies: dict[int, Cells] = {}
    for cell in with_variants(cells):
        count = workers if cell.recipe.system.resolver_class.parallel else 1
        try:
            studies.setdefault(count, Cells(layout.study, layout.paper, count)).add(cell, seeds)
        except InputError as error:
            if not layout.partial:
                raise
            cell.missing = str(error)
    return [study for study in studies.values() if study.trials]


def reproduce(
    layout: Layout, cells: Sequence[Cell], seeds: int | None, workers: int, options: LaunchOptions
) -> Reproduced:
    """Train, score and write a table. Without `seeds` it takes the paper's number."""
    options.check(cell.recipe.corpus for cell in cells)
    seeds = seeds or layout.seeds
    studies = plan_studies(layout, cells, seeds, workers) if layout.trains else []
    if studies:
        messages.print(cost.describe(studies))
    # Named by its cells, so that part of a table never replaces the whole one.
    chosen = [(c.system, c.recipe.corpus, c.recipe.flat(), c.seeds) for c in with_variants(cells)]
    folder = options.out.resolve() / layout.study / f"{layout.folder}-{digest(seeds, chosen)[:8]}"

    def publish(study: Cells, sync: MlflowSync) -> None:
        for trial in filter(lambda trial: trial.started, study.trials):
            sync.run_of(trial)
        _written(layout, cells, sync.parent, folder)
        sync.parent.keep(folder, layout.artifacts or folder.name)

    parent = None
    for study in studies:
        with launched(study, options) as launch:
            launch.test_all(study.trials)
            if study is studies[-1] or launch.cancelled:
                layout.analyse(cells, launch, folder)
                launch.sync.send(partial(publish, study, launch.sync))
                for cell in filter(lambda cell: cell.summary, cells):
                    launch.sync.send(partial(_log_cell, launch.sync, layout, cell))
        parent = launch.sync.parent
        if launch.cancelled:
            break
    return _written(layout, cells, parent, folder)


def _written(layout: Layout, cells: Sequence[Cell], parent: Run | None, folder: Path) -> Reproduced:
    trials = [trial for cell in with_variants(cells) for trial in cell.trials]
    failed = any(t.failure or t.untested for t in trials) or any(c.unanalysed for c in cells)
    complete = not layout.trains or (any(trial.test for trial in trials) and not failed)
    tables = []
    for stem, (sheet, record) in layout.show(cells).items():
        if layout.trains:
            record = {"run": parent and parent.id} | record
        texts = {".md": sheet.markdown, ".csv": sheet.csv, ".tex": sheet.latex}
        for suffix, text in (texts | {".json": json.dumps(record, indent=2) + "\n"}).items():
            write_text(folder / f"{stem}{suffix}", text)
        tables.append(Reproduced(sheet, record, folder, complete))
    return tables[0]


def _log_cell(sync: MlflowSync, layout: Layout, cell: Cell) -> None:
    name, metrics = layout.logged(cell)
    sync.parent.log(metrics, tags={f"stand_in.{name}": cell.recipe.stand_in})
    for trial, figures in cell.analyses.items():
        # At the last epoch's time, so that MLflow takes a later launch's for the same points.
        step, when = trial.best.number if trial.best else 0, trial.history[-1]["time"]
        sync.run_of(trial).log({f"test/{k}": v for k, v in figures.items()}, step, when=when)
