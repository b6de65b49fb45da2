"""Runs a table's rows over several seeds. A repeat that finished earlier is not run again."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from datamodules.cache import digest
from datamodules.errors import InputError, unknown_name
from datamodules.storage import staged
from jobs.console import messages
from jobs.presets import find_preset
from jobs.reproduce.table import PaperTable, Repeat, Row, RowResult
from jobs.systems import Recipe
from jobs.tracking import Run
from jobs.train import checked_corpus, train, unique_name

_RECORD = "finished.json"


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
    fingerprints = [checked_corpus(recipe, 1, test=True).fingerprint for _, recipe in rows]
    for _, recipe in rows:
        recipe.system.resolver_class.check(recipe.settings)
    folder = out.resolve() / table.name
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".running").acquire(blocking=False)
    except Timeout:
        raise InputError("this table is already running in this folder", folder) from None
    with lock, Run.start(out, unique_name(table.name)).running() as parent:
        parent.log(params={"table": table.name, "seeds": seeds})
        results = []
        for (row, recipe), fingerprint in zip(rows, fingerprints, strict=True):
            first = recipe.settings.seed
            repeats = [
                _repeat(recipe.updated({"seed": seed}), fingerprint, folder, parent, workers)
                for seed in range(first, first + (seeds if row.seeded else 1))
            ]
            results.append(RowResult(row, recipe, repeats))
            _log_row(parent, results[-1])
        # Named by its rows, so that part of a table never replaces the whole one's report.
        identity = digest([(r.preset, r.flat()) for _, r in rows], fingerprints, seeds)
        reproduction = Reproduction(parent, results, folder / f"report-{identity[:8]}")
        with staged(reproduction.report) as draft:
            draft.mkdir()
            (draft / "table.json").write_text(json.dumps(reproduction.as_json(), indent=2) + "\n")
            if table.report:
                table.report(results, draft)
        parent.keep(reproduction.report, "report")
    return reproduction


def _repeat(recipe: Recipe, fingerprint: str, root: Path, parent: Run, workers: int) -> Repeat:
    seed, workers = recipe.settings.seed, workers if recipe.system.resolver_class.parallel else 1
    identity = digest(recipe.flat(), fingerprint, workers, version("corefgrid"))
    folder = root / recipe.preset / f"seed-{seed}-{identity[:8]}"
    finished = (folder / _RECORD).is_file()
    messages.print(f"{recipe.preset}, seed {seed}" + finished * ": finished earlier")
    if not finished:
        shutil.rmtree(folder, ignore_errors=True)  # what an interrupted attempt left
        trained = train(recipe, folder, workers=workers, test=True, parent=parent)
        assert trained.test is not None
        with staged(folder / _RECORD) as draft:
            draft.write_text(
                json.dumps({"run": trained.run.id, "test": trained.test.scores.flat()})
            )
    return Repeat(seed=seed, folder=folder, **json.loads((folder / _RECORD).read_text()))


def _log_row(parent: Run, result: RowResult) -> None:
    preset = result.row.preset
    metrics = {f"published/{preset}/{name}": v for name, v in result.row.published.items()}
    for name, (mean, spread) in result.summary().items():
        metrics[f"test/{preset}/{name}"] = mean
        if spread is not None:
            metrics[f"test/{preset}/{name}_spread"] = spread
    stand_in = result.recipe.stand_in
    parent.log(metrics, tags={f"stand_in.{preset}": stand_in} if stand_in else None)
