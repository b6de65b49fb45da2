"""The commands that train and use models."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from rich.table import Table
from typer import Argument, Option, Typer

from datamodules.files.storage import (
    data_folder,
    expanded,
    refuse_to_replace_input,
    refuse_to_write_into_corpus,
)
from jobs.cli.corpus_tools import Singletons
from jobs.console import messages, results, say
from jobs.options import (
    CorpusFlag,
    JsonFlag,
    OutFlag,
    SetFlag,
    StoreFlag,
    WorkersFlag,
    assignments,
)
from lightning_modules.windowing import MEMORY, WINDOW, Windowing

app = Typer()
MemoryFlag = Annotated[
    int | None,
    Option(min=0, help=f"Earlier mentions that a window can link to. Default: {MEMORY}."),
]
OracleFlag = Annotated[
    str | None,
    Option(help="Give it the key's gold-mentions, anaphoricity or entity-types."),
]
ModelArgument = Annotated[
    str, Argument(help="A model's folder, an MLflow run's id, or a baseline's name.")
]


@app.command()
def presets(name: Annotated[str | None, Argument()] = None, as_json: JsonFlag = False) -> None:
    """List the presets, or print one's settings."""
    from jobs.presets import PRESETS, find_preset

    if name:
        recipe = find_preset(name)
        shown, columns = {"corpus": recipe.corpus, **recipe.flat()}, ("setting", "value")
    else:
        shown, columns = {key: r.corpus for key, r in PRESETS.items()}, ("preset", "corpus")
    if as_json:
        print(json.dumps(shown if name else {"presets": list(shown)}))
        return
    table = Table(*columns, box=None, pad_edge=False)
    for key, value in shown.items():
        table.add_row(key, str(value))
    results.print(table)


@app.command()
def train(
    preset: str,
    corpus: CorpusFlag = None,
    changes: SetFlag = None,
    workers: WorkersFlag = 1,
    out: OutFlag = None,
    test: Annotated[bool, Option("--test", help="Score the best epoch on test.")] = False,
    as_json: JsonFlag = False,
    oracle: OracleFlag = None,
    perturb: Annotated[
        str | None, Option(metavar="KIND", help="Train on a train split perturbed in this way.")
    ] = None,
) -> None:
    """Train one model. Its best epoch on dev is saved as OUT/model. Run it again to resume."""
    from jobs.presets import find_preset
    from jobs.runners.interventions import WORDS_CHANGED, as_changes
    from jobs.runners.train import train
    from jobs.tracking.run import DEFAULT_OUT
    from jobs.tracking.ui import ui_command

    recipe = find_preset(preset)
    flags = as_changes(recipe, oracle=oracle, perturb=perturb)
    recipe = recipe.updated(assignments("--set", changes) | flags, corpus)
    trained = train(recipe, out, workers=workers, test=test)
    if as_json:
        summary = {"run": trained.run.id, "model": str(trained.model), "epoch": trained.best.number}
        scores = trained.test.scores.as_json() if trained.test else None
        print(json.dumps(summary | {"metrics": trained.best.metrics, "test": scores}))
        return
    if trained.test:
        results.print("On test:", recipe.system.task.table(trained.test.scores))
    if (share := trained.best.metrics.get(WORDS_CHANGED)) is not None:
        say(f"The perturbation changed {share:.1%} of the training words")
    say(f"Saved epoch {trained.best.number} as {trained.model}")
    say(f"See the run: {ui_command(out or DEFAULT_OUT)}")


@app.command()
def evaluate(
    model: ModelArgument,
    corpus: Annotated[str, Argument(help="A corpus's name or folder.")],
    split: Annotated[str, Option(help="train, dev or test.")] = "test",
    changes: SetFlag = None,
    workers: WorkersFlag = 1,
    window: Annotated[
        int | None, Option(min=1, help="Read documents in windows of this many words, not whole.")
    ] = None,
    memory: MemoryFlag = None,
    predictions: Annotated[Path | None, Option(help="Write the predictions here too.")] = None,
    log: Annotated[bool, Option("--log", help="Log the scores as an MLflow run.")] = False,
    out: StoreFlag = None,
    as_json: JsonFlag = False,
    oracle: OracleFlag = None,
) -> None:
    """Score a model on a split of a corpus."""
    from datamodules.corpora import corpus_folder
    from jobs.runners.evaluate import evaluate, log_evaluation, pointed_at, refuse_training_texts
    from jobs.runners.find_model import find_model
    from jobs.runners.interventions import as_changes, oracle_of
    from jobs.runners.train import unique_name
    from jobs.tracking.run import Run, last_out

    with find_model(model, out) as found, TemporaryDirectory(prefix="corefgrid-") as scratch:
        flags = as_changes(found.recipe, oracle=oracle)
        chosen, loaded = pointed_at(found, corpus, assignments("--set", changes) | flags)
        refuse_training_texts(found, loaded, split)
        recipe, task = chosen.recipe, chosen.recipe.system.task
        if predictions:
            task.check_output(predictions := expanded(predictions))
            refuse_to_write_into_corpus(corpus_folder(corpus), predictions)
            for source in filter(None, (data_folder(), found.folder)):
                refuse_to_replace_input(source, predictions)
        if log:
            refuse_to_write_into_corpus(corpus_folder(corpus), out or last_out())
        windowing = _windowing(window, memory)
        evaluation = evaluate(chosen, loaded, split, workers, windowing)
        if log:
            with Run.start(out or last_out(), unique_name("evaluate")).running() as run:
                params = asdict(windowing) if windowing else {}
                run.describe(recipe, loaded, workers, model=model, **params)
                log_evaluation(evaluation, Path(scratch), run)
    if predictions:
        task.write(evaluation.examples, evaluation.predictions, predictions)
    if recipe.stand_in:
        messages.print(f"Stand-in for {recipe.preset}: {recipe.stand_in}")
    if oracle_of(recipe.settings) == "gold-mentions" != oracle_of(found.recipe.settings):
        messages.print("Lu and Ng also train on the gold mentions: train --oracle gold-mentions")
    if as_json:
        print(json.dumps(evaluation.scores.as_json()))
    else:
        results.print(task.table(evaluation.scores))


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
) -> None:
    """Write a model's predictions. If it is interrupted, the same command goes on from there."""
    from jobs.runners.find_model import find_model
    from jobs.runners.predict import predict

    with find_model(model) as found:
        found = replace(found, singletons=found.singletons and singletons == "keep")
        predict(found, source, target, workers, _windowing(window, memory))


def _windowing(window: int | None, memory: int | None) -> Windowing | None:
    if window is None and memory is None:
        return None
    return Windowing(window or WINDOW, MEMORY if memory is None else memory)


@app.command()
def ui(
    out: StoreFlag = None,
    host: str = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 5000,
) -> None:
    """Open the MLflow UI on the store that the runs went to."""
    from jobs.tracking.ui import serve

    serve(out, host, port)
