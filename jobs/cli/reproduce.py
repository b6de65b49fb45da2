"""The commands that reproduce a paper's table and its analysis."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from datamodules.errors import InputError
from jobs.console import messages, results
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
    from jobs.reproduce import LU_AND_NG, find_table
    from jobs.reproduce.run import plan, reproduce
    from jobs.tracking.run import DEFAULT_OUT

    if table.lower() in LU_AND_NG:
        from jobs.reproduce.cells import analysed_systems, plan_cells
        from jobs.reproduce.layouts import LAYOUTS
        from jobs.reproduce.lu_ng import reproduce_scores, reproduce_settings
        from jobs.trials.launch import LaunchOptions

        if (layout := LAYOUTS.get(table.lower())) and not layout.every_system:
            only = only or analysed_systems(corpus, paper_settings)
        cells = plan_cells(only or [], corpus, assignments("--set", changes), paper_settings)
        options = LaunchOptions(
            out or DEFAULT_OUT, storage, max_concurrent, trials_per_gpu, max_hours
        )
        _refuse_to_write_into((cell.recipe.corpus for cell in cells), options.out, storage)
        if table.lower() == "table2":
            shown = reproduce_settings(cells, options.out)
        else:
            shown = reproduce_scores(table.lower(), cells, seeds, workers, options)
        if as_json:
            print(json.dumps(shown.json))
        else:
            shown.sheet.print()
        messages.print(f"As Markdown, CSV, LaTeX and JSON: {shown.folder}")
        raise Exit(0 if shown.complete else 1)
    paper = find_table(table)
    if paper_settings or max_concurrent or max_hours or storage or trials_per_gpu:
        raise InputError(f"{paper.name} runs its rows in turn: it takes no flag for a cluster")
    rows = plan(paper, only or [], assignments("--set", changes), corpus)
    _refuse_to_write_into((recipe.corpus for _, recipe in rows), out or DEFAULT_OUT)
    done = reproduce(paper, rows, seeds or 3, out or DEFAULT_OUT, workers)
    if as_json:
        print(json.dumps(done.as_json()))
    else:
        results.print(paper.render(done.results))
    messages.print(f"All figures, and the analysis, are in {done.report}")


@app.command()
def install_spacy_model() -> None:
    """Install spaCy's English model, which the syntactic systems and the analysis need."""
    from jobs.cli.spacy_model import install

    install()


def _refuse_to_write_into(corpora: Iterable[str], out: Path, storage: str | None = None) -> None:
    from datamodules.corpora import corpus_folder
    from datamodules.files.storage import refuse_to_write_into_corpus
    from jobs.cluster.storage import Storage

    state = Storage.at(storage or out)
    for folder in map(corpus_folder, set(corpora)):
        for place in {out, Path(state.uri)} if state.is_folder else {out}:
            refuse_to_write_into_corpus(folder, place)
