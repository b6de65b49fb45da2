"""Lu and Ng's tables, with our figures beside theirs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from datamodules.files.cache import digest
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import Cell, Cells, with_variants
from jobs.reproduce.layouts import LAYOUTS
from jobs.reproduce.layouts.base import Layout, labels
from jobs.reproduce.table import Reproduced, is_complete
from jobs.scoring.repeats import Summary
from jobs.sheet import Sheet
from jobs.tracking.run import Run
from jobs.trials.launch import LaunchOptions, launched
from jobs.trials.mlflow_sync import MlflowSync

_TWINS = ("table3", "table9")  # they show the same trainings, so either writes both


def reproduce_settings(cells: Sequence[Cell], out: Path) -> Reproduced:
    """Table 2. It trains nothing."""
    rows, entries = [], []
    for cell in cells:
        ours, theirs = cell.recipe.flat(), published.settings(cell.system, cell.beside)
        shown = {
            key: f"{ours[key]:g}" + ("" if ours[key] == value else f" (paper: {value:g})")
            for key, value in theirs.items()
        }
        rows.append([*labels(cell), *(shown.get(key, "") for key in published.TUNED)])
        entries.append(_entry(cell) | {"settings": ours, "published": theirs})
    notes = [
        "A value is the paper's unless that is given beside it. `corefgrid presets NAME` and --json"
        " also show the settings that the paper did not tune."
    ]
    header = ["corpus", "system", *published.TUNED]
    sheet = Sheet("Lu and Ng, Table 2", header, rows, 2, [*notes, *_notes(cells)])
    done = Reproduced(sheet, {"cells": entries}, _folder(out, cells, 0))
    done.write("table2")
    return done


def reproduce_scores(
    table: str, cells: Sequence[Cell], seeds: int | None, workers: int, options: LaunchOptions
) -> Reproduced:
    """Any table but 2. With no `seeds` it takes the paper's: one, or three of what is random."""
    layout = LAYOUTS[table]
    for cell in cells:
        layout.vary(cell, seeds)
    options.check()
    study, folder = Cells(cells, seeds or 1, workers), _folder(options.out, cells, seeds or 1)

    def results(parent: Run | None) -> Reproduced:
        complete = is_complete(study.trials) and not any(cell.unanalysed for cell in cells)
        written = {}
        for name in _TWINS if table in _TWINS and study.trials else [table]:
            entries = [_entry(cell) | _scores(LAYOUTS[name], cell) for cell in cells]
            record = {"run": parent and parent.id, "cells": entries}
            written[name] = Reproduced(_score_sheet(name, cells), record, folder, complete)
            written[name].write(name)
        return written[table]

    if not study.trials:
        return results(None)
    with launched(study, options) as launch:
        launch.test_all(study.trials)
        layout.analyse(cells, launch)
        sync = launch.sync

        def publish() -> None:
            for trial in filter(lambda trial: trial.started, study.trials):
                sync.run_of(trial)
            results(sync.parent)
            sync.parent.keep(folder, folder.name)

        sync.send(publish)
        for cell in cells:
            sync.send(partial(_log_cell, sync, layout, cell))
    return results(sync.parent)


def _score_sheet(table: str, cells: Sequence[Cell]) -> Sheet:
    layout, rows, borrowed = LAYOUTS[table], list[list[str]](), []
    for cell in cells:
        theirs: Summary = {name: (value, None) for name, value in layout.published(cell).items()}
        rows += layout.rows(cell, theirs)
        if not layout.every_system:
            borrowed.append(f"{layout.beside(cell)} on {cell.beside}")
    notes = [" ".join(filter(None, ["Test split.", layout.legend, _repeats(cells)]))]
    notes += [f"The paper's figures are, in turn, for {'; '.join(borrowed)}."] * bool(borrowed)
    header = ["corpus", "system", *layout.header]
    title = f"Lu and Ng, Table {table.removeprefix('table')}"
    return Sheet(title, header, rows, 3, [*notes, *_notes(cells)])


def _repeats(cells: Sequence[Cell]) -> str:
    counts = {len(cell.trials) for cell in with_variants(cells) if cell.trials}
    if max(counts, default=1) == 1:
        return "One seed."
    others = ", and one seed where there is no ±" * (min(counts) == 1)
    return f"Mean ±standard deviation over {max(counts)} seeds{others}."


def _notes(cells: Sequence[Cell]) -> list[str]:
    notes, problems = [], dict[str, list[str]]()
    for cell in cells:
        name = f"{cell.system} on {cell.recipe.corpus}"
        if cell.recipe.stand_in:
            notes.append(f"* {name} is a stand-in ({cell.recipe.preset}): {cell.recipe.stand_in}.")
        if cell.problem:
            problems.setdefault(cell.problem, []).append(name)
    return notes + [f"Not scored, {'; '.join(names)}: {why}." for why, names in problems.items()]


def _entry(cell: Cell) -> dict[str, Any]:
    names = {"system": cell.system, "corpus": cell.recipe.corpus, "preset": cell.recipe.preset}
    return names | {"published_on": cell.beside, "stand_in": cell.recipe.stand_in or None}


def _scores(layout: Layout, cell: Cell) -> dict[str, Any]:
    return {
        "published_system": layout.beside(cell),
        "published": layout.published(cell),
        "test": {name: {"mean": m, "spread": s} for name, (m, s) in cell.summary.items()},
        "runs": [
            {**t.point, "run": t.run and t.run.id, "test": each.measured(t)}
            | {"variant": each.variant or None}
            for each in with_variants([cell])
            for t in each.trials
        ],
        "problem": cell.problem or None,
    }


def _log_cell(sync: MlflowSync, layout: Layout, cell: Cell) -> None:
    if not cell.summary:
        return
    corpus = cell.recipe.corpus if cell.recipe.corpus.isalnum() else "own"
    name, paper = f"{cell.system}-{corpus}", f"{layout.beside(cell)}-{cell.beside}"
    metrics = {f"test/{name}/{key}": mean for key, (mean, _) in cell.summary.items()}
    metrics |= {f"published/{paper}/{key}": v for key, v in layout.published(cell).items()}
    sync.parent.log(metrics, tags={f"stand_in.{name}": cell.recipe.stand_in})
    for trial, figures in cell.analyses.items():
        # At the last epoch's time, so that MLflow takes a later launch's for the same points.
        step, when = trial.best.number if trial.best else 0, trial.history[-1]["time"]
        sync.run_of(trial).log({f"test/{k}": v for k, v in figures.items()}, step, when=when)


def _folder(out: Path, cells: Sequence[Cell], seeds: int) -> Path:
    """Named by its cells, so that part of a table never replaces the whole one."""
    chosen = [(c.system, c.recipe.corpus, c.recipe.flat(), c.seeds) for c in with_variants(cells)]
    return out.resolve() / Cells.name / f"tables-{digest(chosen, seeds)[:8]}"
