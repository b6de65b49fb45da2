"""Runs a model on a user's file."""

from pathlib import Path

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.evaluate import evaluate
from jobs.models import Model


def predict(model: Model, source: Path, target: Path, workers: int = 1) -> None:
    if target.exists() and source.exists() and target.samefile(source):
        raise InputError("the output would replace the input", target)
    task = model.recipe.system.task
    task.check_output(target)
    examples = task.read(source)
    corpus = Corpus(source.name, {"test": examples}, fingerprint="", singletons=model.singletons)
    task.write(examples, evaluate(model, corpus, "test", workers).predictions, target)
