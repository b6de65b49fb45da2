"""Runs a model on a user's file."""

from pathlib import Path

from datamodules.corpus import Corpus
from datamodules.storage import refuse_to_replace_input
from jobs.evaluate import evaluate
from jobs.models import Model


def predict(model: Model, source: Path, target: Path, workers: int = 1) -> None:
    refuse_to_replace_input(source, target)
    task = model.recipe.system.task
    task.check_output(target)
    examples = task.read(source)
    corpus = Corpus(source.name, {"test": examples}, fingerprint="", singletons=model.singletons)
    task.write(examples, evaluate(model, corpus, "test", workers).predictions, target)
