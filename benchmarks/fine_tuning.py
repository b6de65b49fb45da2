"""Scores a model on a new corpus: as it is, fine-tuned on ten documents, and trained on those.

python -m benchmarks.fine_tuning MODEL [--corpus C] [--epochs E] [--dev-documents N]

Both trainings have the model's own settings, with windows that cover each document. Each picks its
epoch on dev, and is scored on the whole test split.
"""

import argparse
import random
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datamodules.corpus import Corpus
from jobs.models import Model
from jobs.runners.evaluate import evaluate
from jobs.runners.find_model import find_model
from jobs.runners.loops import fit
from jobs.runners.starting_model import starting_from


def show(name: str, model: Model, corpus: Corpus[Any]) -> None:
    conll = evaluate(model, corpus, "test").scores.flat()["conll"]
    print(f"{name}: test CoNLL {100 * conll:.1f}, at epoch {model.card['epoch']}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--corpus", default="gum")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--dev-documents", type=int, default=3)
    options = parser.parse_args()
    changes = {"epochs": options.epochs, "training_windows": "all"}
    with (
        find_model(options.model) as model,
        starting_from(options.model, None, changes, options.corpus) as start,
        TemporaryDirectory() as scratch,
    ):
        tuned = start.updated(changes, options.corpus)
        whole, draw = tuned.load_corpus(), random.Random(0)
        sizes = {"train": 10, "dev": options.dev_documents}
        drawn = {split: draw.sample(whole.split(split), size) for split, size in sizes.items()}
        corpus = replace(whole, splits={**whole.splits, **drawn})
        show("as it is", model, corpus)
        anew = replace(tuned, settings=tuned.settings.updated({"init": ""}))
        for name, recipe in {"fine-tuned": tuned, "those ten alone": anew}.items():
            fit(recipe.fitted_to(corpus), corpus, Path(scratch, name), lambda event: None)
            show(name, Model.open(Path(scratch, name, "model")), corpus)


if __name__ == "__main__":
    main()
