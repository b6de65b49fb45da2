"""The command line of every script in `tune/`."""

import json
import sys
from collections.abc import Mapping
from typing import Annotated, Literal

from typer import Exit, Option, Typer

from datamodules.errors import InputError, unknown_name
from jobs.console import messages, results, run_command
from jobs.options import CorpusFlag, JsonFlag, OutFlag, SetFlag, WorkersFlag, assignments
from jobs.presets import find_preset
from jobs.sweep.grid import Axes, Grid
from jobs.sweep.results import Outcome
from jobs.sweep.search import search
from jobs.tracking import DEFAULT_OUT
from jobs.ui import ui_command

GridFlag = Annotated[
    list[str] | None,
    Option("--grid", metavar="KEY=V1,V2", help="Replace or add an axis. Repeatable."),
]


def main(preset: str | Mapping[str, str], axes: Axes) -> None:
    """Sweep `axes` around a preset, or around the one of several that `--size` picks."""
    sizes = {"base": preset} if isinstance(preset, str) else preset
    app = Typer(add_completion=False, pretty_exceptions_enable=False)
    size_flag = Option(help=" or ".join(sizes) + ".", hidden=len(sizes) == 1)

    @app.command(help=sys.modules["__main__"].__doc__)
    def sweep(
        size: Annotated[str, size_flag] = next(iter(sizes)),
        corpus: CorpusFlag = None,
        changes: SetFlag = None,
        replaced: GridFlag = None,
        table2: Annotated[bool, Option("--table2", help="The paper's best point alone.")] = False,
        scheduler: Annotated[
            Literal["grid", "asha"], Option(help="asha stops weak trials early.")
        ] = "grid",
        workers: WorkersFlag = 1,
        max_concurrent: Annotated[
            int | None, Option(min=1, help="At most this many trials at once.")
        ] = None,
        out: OutFlag = None,
        dry_run: Annotated[bool, Option("--dry-run", help="Show the grid, and stop.")] = False,
        as_json: JsonFlag = False,
    ) -> None:
        if size not in sizes:
            raise unknown_name("size", size, sizes)
        lists = assignments("--grid", replaced)
        if len(lists) < len(replaced or ()):
            raise InputError("--grid names an axis twice; list its values as KEY=V1,V2")
        grid = Grid.build(
            find_preset(sizes[size]),
            axes,
            corpus=corpus,
            fixed=assignments("--set", changes),
            replaced={k: v.split(",") for k, v in lists.items()},
            preset_only=table2,
        )
        if dry_run:
            plan = {"trials": len(grid), "grid": grid.axes}
            print(json.dumps(plan) if as_json else _describe(grid))
            return
        messages.print(_describe(grid))
        outcome = search(
            grid,
            out or DEFAULT_OUT,
            workers=workers,
            asha=scheduler == "asha",
            max_concurrent=max_concurrent,
        )
        if as_json:
            print(json.dumps(outcome.as_json()))
        else:
            _show(outcome, grid)
            print(f"Compare the runs: {ui_command(out or DEFAULT_OUT)}")
        if outcome.failed:
            raise Exit(1)

    run_command(app)


def _describe(grid: Grid) -> str:
    count = f"{len(grid):,} trial" + "s" * (len(grid) > 1)
    lines = [f"{count} of {grid.base.preset} on {grid.base.corpus}"]
    lines += [f"  {key}: {', '.join(map(str, values))}" for key, values in grid.axes.items()]
    return "\n".join(lines)


def _show(outcome: Outcome, grid: Grid) -> None:
    if outcome.test:
        results.print(f"The winner, trial {outcome.ranking[0].number}, on test:")
        results.print(grid.base.system.task.table(outcome.test.scores), outcome.table(grid))
        print(f"The winner is saved as {outcome.test.model.folder}")
    for trial in outcome.failed:
        print(f"Trial {trial.number} ({grid.label(trial.point)}) failed: {trial.failure}")
