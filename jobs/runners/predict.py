"""Runs a model on a user's files."""

from contextlib import closing
from pathlib import Path

from datamodules.corpora.guard import refuse_to_join_input
from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files.pages import SUFFIXES
from datamodules.files.storage import expanded, refuse_to_replace_input
from datamodules.formats import write_lines
from datamodules.formats.base import Losses
from datamodules.formats.inputs import Inputs
from datamodules.formats.outputs import passage_writer
from datamodules.language.english import ENGLISH, language_code
from jobs.analysis.subject import model_name
from jobs.models import Model
from jobs.runners.evaluate import evaluate
from jobs.runners.parts import Job, Parts, folder_beside
from jobs.runners.stream import resolved
from lightning_modules.windowing import Windowing


def predict(
    model: Model,
    source: Path,
    target: Path,
    workers: int = 1,
    windowing: Windowing | None = None,
    language: str | None = None,
) -> None:
    source, target = expanded(source), expanded(target)
    for given in filter(None, (source, model.folder)):
        refuse_to_replace_input(given, target)
    if model.recipe.system.task.finds_chains or windowing:
        _write_chains(Job(model, windowing or Windowing()), source, target, workers, language)
        return
    if language and language_code(language) != ENGLISH:
        raise InputError(f"GAP's systems are for English only, and --language is {language}")
    task = model.recipe.system.task
    task.check_output(target)
    examples = task.read(source)
    corpus = Corpus(source.name, {"test": examples}, fingerprint="", singletons=model.singletons)
    task.write(examples, evaluate(model, corpus, "test", workers).predictions, target)


def _write_chains(job: Job, source: Path, target: Path, workers: int, language: str | None) -> None:
    if target.suffix.lower() not in SUFFIXES:  # no reader takes a page for chains
        refuse_to_join_input(source, target)
    losses, subject = Losses(), f"{model_name(job.model.recipe)} on {source}"
    write, inputs = passage_writer(target, losses, subject), Inputs(source, language)
    with (
        folder_beside(target) as folder,
        closing(resolved(inputs, Parts(job, folder), workers)) as passages,
    ):
        # It is written in the parts' folder, so even a killed process leaves no other file.
        write_lines(write(passages), folder / "output")
        (folder / "output").replace(target)
    losses.report()
