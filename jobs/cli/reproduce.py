"""The commands that reproduce a paper's table and its analysis."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from jobs.console import messages
from jobs.options import (
    AllowChangedCodeFlag,
    CheckpointMinutesFlag,
    CorpusFlag,
    EstimateFlag,
    JsonFlag,
    MaxConcurrentFlag,
    MaxHoursFlag,
    OutFlag,
    SetFlag,
    StorageFlag,
    TrialsPerGpuFlag,
    WorkersFlag,
    assignments,
)

if TYPE_CHECKING:
    from jobs.sheet import Sheet

app = Typer()


@app.command()
def reproduce(
    table: Annotated[
        str, Argument(help="Lu and Ng's table2, 3, 4, 5, 7 or 9, as in table3; or gap-table3.")
    ],
    seeds: Annotated[
        int | None,
        Option(min=1, max=1000, help="Runs of a row. Default: 1; 3 for GAP and Table 7's swaps."),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Run just this system or preset. Repeatable."),
    ] = None,
    corpus: CorpusFlag = None,
    changes: SetFlag = None,
    paper_settings: Annotated[
        bool, Option("--paper-settings", help="On LitBank too, in place of the laptop presets.")
    ] = False,
    workers: WorkersFlag = 1,
    max_concurrent: MaxConcurrentFlag = None,
    trials_per_gpu: TrialsPerGpuFlag = None,
    max_hours: MaxHoursFlag = None,
    storage: StorageFlag = None,
    checkpoint_minutes: CheckpointMinutesFlag = None,
    out: OutFlag = None,
    allow_changed_code: AllowChangedCodeFlag = False,
    estimated: EstimateFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a paper's table and print it beside the published figures. Run it again to resume."""
    from jobs.reproduce import cost, run
    from jobs.reproduce.layouts import find_layout
    from jobs.tracking.run import DEFAULT_OUT
    from jobs.trials.launch import LaunchOptions

    layout, settings = find_layout(table), assignments("--set", changes)
    options = LaunchOptions(
        out or DEFAULT_OUT,
        storage,
        max_concurrent,
        trials_per_gpu,
        max_hours,
        allow_changed_code,
        checkpoint_minutes,
    )
    cells = run.plan_cells(layout, only or [], corpus, settings, paper_settings, seeds)
    if estimated:
        studies = run.plan_studies(layout, cells, seeds or layout.seeds, workers)
        return _show(*cost.estimate(layout, cells, studies, options), as_json)
    shown = run.reproduce(layout, cells, seeds, workers, options)
    _show(shown.sheet, shown.json, as_json)
    messages.print(f"As Markdown, CSV, LaTeX and JSON: {shown.folder}")
    raise Exit(0 if shown.complete else 1)


@app.command()
def install_spacy_model() -> None:
    """Install spaCy's English model, which the syntactic systems and the analysis need."""
    from jobs.cli.spacy_model import install

    install()


def _show(sheet: "Sheet", record: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(record))
    else:
        sheet.print()
