"""From a recipe to a LightningModule and its data, for our Trainer or a user's."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pytorch_lightning import seed_everything

from datamodules.batching.base import CorpusDataModule
from datamodules.corpus import Corpus
from jobs.cluster.job_files import localised
from jobs.events import RECALL_LIMIT
from jobs.models import Model, describe
from jobs.runners.interventions import check_oracle, training_corpus
from jobs.systems import Recipe
from lightning_modules.resolver import Resolver


class Built(NamedTuple):
    resolver: Resolver[Any, Any]
    data: CorpusDataModule[Any]
    metrics: dict[str, float]
    """What is known before training: the recall that limits allow, a perturbation's share."""


def build(recipe: Recipe, corpus: Corpus[Any]) -> Built:
    check_oracle(recipe.settings, corpus.splits["dev"], corpus.name)  # a grid's value is new here
    perturbed, metrics = training_corpus(recipe.settings, corpus)
    seed_everything(recipe.settings.seed, verbose=False)
    resolver = _untrained(replace(recipe, settings=localised(recipe.settings)), perturbed)
    describe(resolver, recipe, corpus)
    for split in ("train", "dev"):
        limit = resolver.recall_limit(perturbed.split(split), training=split == "train")
        if limit is not None:
            metrics[f"{split}/{RECALL_LIMIT}"] = limit
    return Built(resolver, resolver.datamodule(perturbed), metrics)


def _untrained(recipe: Recipe, corpus: Corpus[Any]) -> Resolver[Any, Any]:
    """One that starts from a model has seen that model's texts, and is under its licence."""
    if not recipe.settings.init:
        return recipe.system.resolver_class.create(recipe.settings, corpus)
    start = Model.open(Path(recipe.settings.init))
    resolver = replace(start, recipe=recipe).load(corpus)
    resolver.training_texts = sorted(start.training_texts())
    if "licence" in start.card:
        resolver.save_hyperparameters({"licence": start.card["licence"]})
    return resolver
