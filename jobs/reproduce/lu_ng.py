"""Tables 2, 3 and 9 of Lu and Ng, with our figures beside theirs."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from datamodules.cache import digest
from datamodules.storage import staged
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import Cell, Cells
from jobs.reproduce.sheet import Sheet
from jobs.tracking import Run
from jobs.trials.campaign import Means, conducted

_COLUMNS = {"table3": published.TABLE3, "table9": published.TABLE9}


@dataclass(frozen=True)
class Reproduced:
    sheet: Sheet
    json: dict[str, Any]
    folder: Path
    complete: bool = True
    """False if a training failed, or if there is no score at all."""


def reproduce_settings(cells: Sequence[Cell], out: Path) -> Reproduced:
    """Table 2. It trains nothing."""
    rows, entries = [], []
    for cell in cells:
        ours, theirs = cell.recipe.flat(), published.settings(cell.system, cell.beside)
        shown = {
            key: f"{ours[key]:g}" + ("" if ours[key] == value else f" (paper: {value:g})")
            for key, value in theirs.items()
        }
        rows.append([*_labels(cell), *(shown.get(key, "") for key in published.TUNED)])
        entries.append(_entry(cell) | {"settings": ours, "published": theirs})
    notes = [
        "A value is the paper's unless that is given beside it. `corefgrid presets NAME` and --json"
        " also show the settings that the paper did not tune."
    ]
    header = ["corpus", "system", *published.TUNED]
    sheet = Sheet("Lu and Ng, Table 2", header, rows, 2, [*notes, *_notes(cells)])
    done = Reproduced(sheet, {"cells": entries}, _folder(out, cells, 0))
    _write(done, "table2")
    return done


def reproduce_scores(
    table: str, cells: Sequence[Cell], seeds: int, workers: int, means: Means
) -> Reproduced:
    """Table 3 or 9. Both are written, as they show the same trainings."""
    means.check()
    study, folder = Cells(cells, seeds, workers), _folder(means.out, cells, seeds)

    def results(name: str, parent: Run | None) -> Reproduced:
        entries = [_entry(cell) | _scores(cell) for cell in cells]
        scored = any(trial.test for trial in study.trials)
        complete = scored and not any(trial.failure or trial.untested for trial in study.trials)
        record = {"run": parent and parent.id, "cells": entries}
        done = Reproduced(_score_sheet(name, cells, seeds), record, folder, complete)
        _write(done, name)
        return done

    if not study.trials:
        return results(table, None)
    with conducted(study, means) as campaign:
        campaign.test_all(study.trials)
        parent = campaign.mirror.parent

        def publish() -> None:
            for trial in filter(lambda trial: trial.started, study.trials):
                campaign.mirror.run_of(trial)
            for name in _COLUMNS:
                results(name, parent)
            parent.keep(folder, folder.name)

        campaign.mirror.send(publish)
        for cell in cells:
            campaign.mirror.send(partial(_log_cell, parent, cell))
    return {name: results(name, parent) for name in _COLUMNS}[table]


def _score_sheet(table: str, cells: Sequence[Cell], seeds: int) -> Sheet:
    columns, rows = _COLUMNS[table], []
    for cell in cells:
        theirs = {k: (v, None) for k, v in published.scores(cell.system, cell.beside).items()}
        # Where a corpus has no singletons, their recall is not zero: it does not exist.
        ours = {k: v for k, v in cell.summary.items() if k in theirs}
        paper = "paper" if cell.recipe.corpus == cell.beside else f"paper, on {cell.beside}"
        rows.append([*_labels(cell), "ours", *_figures(ours, columns)])
        rows.append([cell.recipe.corpus, cell.system, paper, *_figures(theirs, columns)])
    notes = ["Test split." + f" Mean ±standard deviation over {seeds} seeds." * (seeds > 1)]
    header = ["corpus", "system", "figures", *columns.values()]
    title = f"Lu and Ng, Table {table.removeprefix('table')}"
    return Sheet(title, header, rows, 3, [*notes, *_notes(cells)])


def _figures(
    scores: Mapping[str, tuple[float, float | None]], names: Mapping[str, str]
) -> list[str]:
    def percent(mean: float, spread: float | None) -> str:
        return f"{100 * mean:.1f}" + ("" if spread is None else f" ±{100 * spread:.1f}")

    return [percent(*scores[name]) if name in scores else "" for name in names]


def _labels(cell: Cell) -> list[str]:
    return [cell.recipe.corpus, cell.system + "*" * bool(cell.recipe.stand_in)]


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


def _scores(cell: Cell) -> dict[str, Any]:
    return {
        "published": published.scores(cell.system, cell.beside),
        "test": {name: {"mean": m, "spread": s} for name, (m, s) in cell.summary.items()},
        "runs": [{**t.point, "run": t.run and t.run.id, "test": t.test} for t in cell.trials],
        "problem": cell.problem or None,
    }


def _log_cell(parent: Run, cell: Cell) -> None:
    if not cell.summary:
        return
    corpus = cell.recipe.corpus if cell.recipe.corpus.isalnum() else "own"
    name, theirs = f"{cell.system}-{corpus}", published.scores(cell.system, cell.beside)
    metrics = {f"test/{name}/{key}": mean for key, (mean, _) in cell.summary.items()}
    metrics |= {f"published/{cell.system}-{cell.beside}/{key}": v for key, v in theirs.items()}
    parent.log(metrics, tags={f"stand_in.{name}": cell.recipe.stand_in})


def _folder(out: Path, cells: Sequence[Cell], seeds: int) -> Path:
    """Named by its cells, so that part of a table never replaces the whole one."""
    chosen = [(cell.system, cell.recipe.corpus, cell.recipe.flat()) for cell in cells]
    return out.resolve() / Cells.name / f"tables-{digest(chosen, seeds)[:8]}"


def _write(done: Reproduced, name: str) -> None:
    done.sheet.write(done.folder, name)
    with staged(done.folder / f"{name}.json") as draft:
        draft.write_text(json.dumps(done.json, indent=2) + "\n")
