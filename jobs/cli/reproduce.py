"""The commands that reproduce a paper's table and its analysis."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from datamodules.errors import InputError
from jobs.console import messages
from jobs.options import (
    CorpusFlag,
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
    out: OutFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a paper's table and print it beside the published figures. Run it again to resume."""
    from jobs.reproduce import LU_AND_NG, find_table, run
    from jobs.reproduce.cells import analysed_systems, plan_cells
    from jobs.reproduce.layouts import LAYOUTS
    from jobs.reproduce.lu_ng import reproduce_scores, reproduce_settings
    from jobs.reproduce.rows import plan
    from jobs.tracking.run import DEFAULT_OUT
    from jobs.trials.launch import LaunchOptions

    name, settings = table.lower(), assignments("--set", changes)
    options = LaunchOptions(out or DEFAULT_OUT, storage, max_concurrent, trials_per_gpu, max_hours)
    if name in LU_AND_NG:
        if (layout := LAYOUTS.get(name)) and not layout.every_system:
            only = only or analysed_systems(corpus, paper_settings)
        cells = plan_cells(only or [], corpus, settings, paper_settings)
        _refuse_to_write_into((cell.recipe.corpus for cell in cells), options.out, storage)
        if name == "table2":
            shown = reproduce_settings(cells, options.out)
        else:
            shown = reproduce_scores(name, cells, seeds, workers, options)
    else:
        paper = find_table(table)
        if paper_settings:
            raise InputError("--paper-settings is for Lu and Ng's tables")
        rows = plan(paper, only or [], settings, corpus)
        _refuse_to_write_into((row.recipe.corpus for row in rows), options.out, storage)
        shown = run.reproduce(paper, rows, seeds or 3, workers, options)
    if as_json:
        print(json.dumps(shown.json))
    else:
        shown.sheet.print()
    messages.print(f"As Markdown, CSV, LaTeX and JSON: {shown.folder}")
    raise Exit(0 if shown.complete else 1)


@app.command()
def install_spacy_model() -> None:
    """Install spaCy's English model, which the syntactic systems and the analysis need."""
    from jobs.cli.spacy_model import install

    install()


def _refuse_to_write_into(corpora: Iterable[str], out: Path, storage: str | None = None) -> None:
    from datamodules.corpora import corpus_folders
    from datamodules.files.storage import refuse_to_write_into_corpus
    from jobs.cluster.storage import Storage

    state = Storage.at(storage or out)
    for folder in {folder for corpus in corpora for folder in corpus_folders(corpus)}:
        for place in {out, Path(state.uri)} if state.is_folder else {out}:
            refuse_to_write_into_corpus(folder, place)
