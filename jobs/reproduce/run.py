"""Runs a table's rows over several seeds. A repeat that finished earlier is not run again."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from datamodules.errors import InputError, unknown_name
from datamodules.files.cache import digest
from datamodules.files.storage import staged
from jobs.cluster.storage import Storage
from jobs.console import messages
from jobs.presets import find_preset
from jobs.reproduce.finished import RECORD, Experiment
from jobs.reproduce.table import PaperTable, Repeat, Row, RowResult
from jobs.runners.stand_ins import with_stand_ins
from jobs.runners.train import checked_corpus, train, unique_name
from jobs.runners.train_state import TrainState
from jobs.systems import Recipe
from jobs.tracking.run import Run
from jobs.trials.conditions import Conditions


@dataclass(frozen=True)
class Reproduction:
    run: Run
    results: Sequence[RowResult]
    report: Path

    def as_json(self) -> dict[str, Any]:
        return {"run": self.run.id, "rows": {r.row.preset: r.as_json() for r in self.results}}


def plan(
    table: PaperTable, only: Sequence[str], changes: Mapping[str, Any], corpus: str | None
) -> list[tuple[Row, Recipe]]:
    """The chosen rows. A change applies to each row that has that setting."""
    presets = [row.preset for row in table.rows]
    for name in only:
        if name not in presets:
            raise unknown_name("row", name, presets)
    chosen = [
        (row, find_preset(row.preset)) for row in table.rows if row.preset in (only or presets)
    ]
    keys = {key for _, recipe in chosen for key in recipe.flat()}
    for key in changes:
        if key not in keys:
            raise unknown_name("setting", key, sorted(keys))
    return [
        (row, recipe.updated({k: v for k, v in changes.items() if k in recipe.flat()}, corpus))
        for row, recipe in chosen
    ]


def reproduce(
    table: PaperTable, rows: Sequence[tuple[Row, Recipe]], seeds: int, out: Path, workers: int = 1
) -> Reproduction:
    planned = [(row, _experiments(row, recipe, seeds, workers)) for row, recipe in rows]
    experiments = [experiment for _, each in planned for experiment in each]
    folder = out.resolve() / table.name
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".running").acquire(blocking=False)
    except Timeout:
        raise InputError("this table is already running in this folder", folder) from None
    with lock, Run.start(out, unique_name(table.name)).running() as parent:
        parent.log(params={"table": table.name, "seeds": seeds})
        _check_conditions(experiments, folder)
        results = []
        for row, each in planned:
            repeats = [_repeat(experiment, folder, parent) for experiment in each]
            results.append(RowResult(row, each[0].recipe, repeats))
            _log_row(parent, results[-1])
        # Named by its rows, so that part of a table never replaces the whole one's report.
        identity = digest([(each.recipe.preset, each.values) for each in experiments])
        reproduction = Reproduction(parent, results, folder / f"report-{identity[:8]}")
        with staged(reproduction.report) as draft:
            draft.mkdir()
            (draft / "table.json").write_text(json.dumps(reproduction.as_json(), indent=2) + "\n")
            if table.report:
                table.report(results, draft)
        parent.keep(reproduction.report, "report")
    return reproduction


def _experiments(row: Row, recipe: Recipe, seeds: int, workers: int) -> list[Experiment]:
    corpus = checked_corpus(recipe, 1, test=True)
    recipe.system.resolver_class.check(recipe.settings)
    workers = workers if recipe.system.resolver_class.parallel else 1
    first = Experiment.of(with_stand_ins(recipe, corpus, workers), corpus, workers)
    return [first.with_seed(recipe.settings.seed + n) for n in range(seeds if row.seeded else 1)]


def _check_conditions(experiments: Sequence[Experiment], root: Path) -> None:
    if left := [each.recipe for each in experiments if not each.finished(root)]:
        results = any(root.glob(f"*/*/{RECORD}"))
        Conditions.of(Storage.at(root), left, {}, results=results).keep("--out")


def _repeat(experiment: Experiment, root: Path, parent: Run) -> Repeat:
    recipe, finished = experiment.recipe, experiment.finished(root)
    label = f"{recipe.preset}, seed {recipe.settings.seed}"
    messages.print(f"{label}: finished earlier" if finished else label)
    if finished:
        return finished
    folder = experiment.folder(root)
    if not TrainState.read(folder):  # stopped between its training's end and its record
        shutil.rmtree(folder, ignore_errors=True)
    trained = train(recipe, folder, workers=experiment.workers, test=True, parent=parent)
    return experiment.record(trained)


def _log_row(parent: Run, result: RowResult) -> None:
    preset = result.row.preset
    metrics = {f"published/{preset}/{name}": v for name, v in result.row.published.items()}
    for name, (mean, spread) in result.summary().items():
        metrics[f"test/{preset}/{name}"] = mean
        if spread is not None:
            metrics[f"test/{preset}/{name}_spread"] = spread
    stand_in = result.recipe.stand_in
    parent.log(metrics, tags={f"stand_in.{preset}": stand_in} if stand_in else None)
