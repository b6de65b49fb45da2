"""The commands that reproduce a paper's table and its analysis."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from datamodules.errors import InputError
from jobs.console import messages, results
from jobs.options import CorpusFlag, JsonFlag, OutFlag, SetFlag, WorkersFlag, assignments

app = Typer()


@app.command()
def reproduce(
    table: Annotated[str, Argument(help="gap-table3.")],
    seeds: Annotated[int, Option(min=1, help="Runs of each row.")] = 3,
    only: Annotated[
        list[str] | None, Option(metavar="PRESET", help="Run just this row. Repeatable.")
    ] = None,
    corpus: CorpusFlag = None,
    changes: SetFlag = None,
    workers: WorkersFlag = 1,
    out: OutFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a paper's table and print it beside the published figures. Run it again to resume."""
    from jobs.reproduce import find_table
    from jobs.reproduce.run import plan, reproduce
    from jobs.tracking import DEFAULT_OUT

    paper = find_table(table)
    rows = plan(paper, only or [], assignments("--set", changes), corpus)
    done = reproduce(paper, rows, seeds, out or DEFAULT_OUT, workers)
    if as_json:
        print(json.dumps(done.as_json()))
    else:
        results.print(paper.render(done.results))
    messages.print(f"All figures, and the analysis, are in {done.report}")


@app.command()
def analyze(
    key: Annotated[Path, Argument(help="GAP examples, with labels.")],
    response: Annotated[Path, Argument(help="Answers: the official TSV or the Kaggle CSV.")],
    page: Annotated[Path, Option("--output", "-o", dir_okay=False)] = Path("analysis.html"),
) -> None:
    """Write an error analysis of GAP answers as one HTML page."""
    from jobs.analysis.gap_page import write_page
    from jobs.analysis.gap_probe import Analysed
    from jobs.gap_scores import read_pair

    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError("the analysis is a web page, so its name must end in .html", page)
    examples, answers = read_pair(key, response)
    write_page(examples, [Analysed(response.name, answers)], page)
    print(f"Wrote {page}")


@app.command()
def install_spacy_model() -> None:
    """Install spaCy's English model, which the syntactic systems and the analysis need."""
    from jobs.spacy_model import install

    install()
