"""Trains the rows of GAP's table that are missing, and reports them all."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from datamodules.files.cache import digest
from jobs.reproduce.rows import Rows
from jobs.reproduce.table import PaperTable, Reproduced, RowResult, is_complete
from jobs.scoring.repeats import as_metrics
from jobs.tracking.run import Run
from jobs.trials.launch import LaunchOptions, launched
from jobs.trials.mlflow_sync import MlflowSync


def reproduce(
    table: PaperTable, rows: Sequence[RowResult], seeds: int, workers: int, options: LaunchOptions
) -> Reproduced:
    options.check()
    groups: dict[int, list[RowResult]] = {}
    for row in rows:  # a system with no gradients to share takes one worker
        parallel = row.recipe.system.resolver_class.parallel
        groups.setdefault(workers if parallel else 1, []).append(row)
    studies = [Rows(table.name, own, seeds, count, options.out) for count, own in groups.items()]
    left = [study for study in studies if study.trials]
    # Named by its rows, so that part of a table never replaces the whole one's report.
    chosen = digest([(r.recipe.preset, r.recipe.corpus, r.recipe.flat()) for r in rows], seeds)
    folder = options.out.resolve() / table.name / f"report-{chosen[:8]}"

    def analyse() -> None:
        if table.report and (scored := [row for row in rows if row.files]):
            table.report(scored, folder)

    def publish(study: Rows, sync: MlflowSync) -> None:
        for trial in filter(lambda trial: trial.started, study.trials):
            sync.run_of(trial)
        _written(table, rows, sync.parent, folder)
        sync.parent.keep(folder, "report")

    parent = None
    for study in left:
        with launched(study, options) as launch:
            launch.test_all(study.trials)
            for row in rows:
                row.files |= {
                    t: launch.files(t) for t in row.trials if t.test and t in study.trials
                }
            if study is left[-1] or launch.cancelled:
                analyse()
                launch.sync.send(partial(publish, study, launch.sync))
                for row in rows:
                    launch.sync.send(partial(_log_row, launch.sync, row))
        parent = launch.sync.parent
        if launch.cancelled:
            break
    if not left:
        analyse()
    return _written(table, rows, parent, folder)


def _written(
    table: PaperTable, rows: Sequence[RowResult], parent: Run | None, folder: Path
) -> Reproduced:
    record = {"run": parent and parent.id, "rows": {r.row.preset: r.as_json() for r in rows}}
    complete = is_complete([trial for row in rows for trial in row.trials])
    (done := Reproduced(table.sheet(rows), record, folder, complete)).write("table")
    return done


def _log_row(sync: MlflowSync, result: RowResult) -> None:
    preset = result.row.preset
    metrics = {f"published/{preset}/{name}": v for name, v in result.row.published.items()}
    metrics |= as_metrics(result.summary(), f"test/{preset}")
    sync.parent.log(metrics, tags={f"stand_in.{preset}": result.recipe.stand_in})
