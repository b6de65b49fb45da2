"""Builds a recipe's LightningModule and its data, for our Trainer or a user's."""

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
from jobs.runners.starting_weights import load_matching, match_weights, restored
from jobs.systems import Recipe
from lightning_modules.resolver import Resolver


class Built(NamedTuple):
    """All that a Trainer needs."""

    resolver: Resolver[Any, Any]
    data: CorpusDataModule[Any]
    metrics: dict[str, float]
    """What is known before training: the recall that limits allow, a perturbation's share."""


def build(recipe: Recipe, corpus: Corpus[Any]) -> Built:
    check_oracle(recipe.settings, corpus.splits["dev"], corpus.name)  # a grid's value is new here
    perturbed, metrics = training_corpus(recipe.settings, corpus)
    seed_everything(recipe.settings.seed, verbose=False)
    resolver = _untrained(replace(recipe, settings=localised(recipe.settings)), perturbed)
    resolver.note_labels(perturbed)
    describe(resolver, recipe, corpus)
    for split in ("train", "dev"):
        limit = resolver.recall_limit(perturbed.split(split), training=split == "train")
        if limit is not None:
            metrics[f"{split}/{RECALL_LIMIT}"] = limit
    return Built(resolver, resolver.datamodule(perturbed), metrics)


def _untrained(recipe: Recipe, corpus: Corpus[Any]) -> Resolver[Any, Any]:
    """Return a new resolver. One that starts from a model has its training texts and licence."""
    if not recipe.settings.init:
        return recipe.system.resolver_class.create(recipe.settings, corpus)
    start = Model.open(Path(recipe.settings.init))
    resolver = restored(start, recipe)
    resolver.initialise_from(corpus)
    match = match_weights(start, resolver)
    load_matching(start, resolver, match)
    resolver.training_texts = sorted(start.training_texts())
    if match.new or match.unused:
        resolver.save_hyperparameters({"init_weights": {"new": match.new, "unused": match.unused}})
    if "licence" in start.card:
        resolver.save_hyperparameters({"licence": start.card["licence"]})
    return resolver
