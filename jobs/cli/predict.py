"""The command that runs a model on a user's files."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from jobs.cli.corpus_tools import LanguageFlag, Singletons
from jobs.cli.model_flags import MemoryFlag, ModelArgument, windowing_of
from jobs.options import SetFlag, WorkersFlag, assignments
from lightning_modules.windowing import WINDOW

app = Typer()


@app.command()
def predict(
    model: ModelArgument,
    source: Annotated[
        Path, Argument(metavar="INPUT", help="A file or folder: raw text, or any corpus format.")
    ],
    target: Annotated[
        Path, Option("--output", "-o", help="A .jsonl, .conll, .conllu or .html file.")
    ],
    workers: WorkersFlag = 1,
    window: Annotated[
        int | None, Option(min=1, help=f"The most words read in one pass. Default: {WINDOW}.")
    ] = None,
    memory: MemoryFlag = None,
    singletons: Annotated[
        Singletons, Option(help="Whether to write chains of one mention, if the model finds them.")
    ] = Singletons.keep,
    language: LanguageFlag = None,
    precision: Annotated[
        str | None, Option(help="In place of the model's setting: 32 is alike on every CPU.")
    ] = None,
    changes: SetFlag = None,
) -> None:
    """Write a model's predictions. If it is interrupted, run the same command to resume."""
    from jobs.runners.find_model import find_model
    from jobs.runners.predict import predict

    with find_model(model) as found:
        found = replace(found, singletons=found.singletons and singletons == "keep")
        predict(
            found.for_prediction({"precision": precision} | assignments("--set", changes)),
            source,
            target,
            workers,
            windowing_of(window, memory),
            language,
        )
