"""`--init`: a training that starts from a saved model's weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from datamodules.errors import InputError
from jobs.models import Model
from jobs.runners.evaluate import INFERENCE_SETTINGS, for_another_corpus
from jobs.runners.find_model import find_model
from jobs.systems import Recipe
from lightning_modules.settings import ONLY_SPEED

_FROM_PRESET = {
    *("epochs", "seed", "patience", "oracle", "perturb", "batch_size", "pairs_per_step"),
    *("task_lr", "encoder_lr", "layer_lr", "lr_decay", "lr_schedule", "warmup_ratio"),
    *("weight_decay", "max_grad_norm", "gradient_checkpointing", "training_windows"),
    *ONLY_SPEED,
    *("dropout", "encoder_dropout", "layer_dropout"),
    *("lexical_dropout", "lstm_dropout", "embedding_dropout"),
    *("max_training_sentences", "mask_rate", "mask_token", "ranking_loss", "shortlist", "margin"),
    *("alpha_wl", "alpha_fa", "alpha_fn", "top_pairs_share", "ranking_share", "rms_epsilon"),
    *("all_pairs_lr", "top_pairs_lr", "ranking_lr", "reward_lr", "all_pairs_l2", "l2"),
}
"""How to train. Every other setting is the model's."""


@contextmanager
def starting_from(
    init: str | None, preset: Recipe | None, changes: Mapping[str, Any], corpus: str | None
) -> Iterator[Recipe]:
    """The recipe that the caller is to apply `changes` and `corpus` to.

    A model from an MLflow run lasts for the block.
    """
    if not init:
        if preset is None:
            raise InputError("name a preset, or a model to start from with --init")
        yield preset
        return
    with find_model(init) as model:
        start = _start(model, preset, corpus)
        if not (corpus or start.corpus):
            raise InputError("name the corpus to train it on, with --corpus", init)
        settings = start.updated(changes).settings.flat()
        learns = settings.get("task_lr") or settings.get("encoder_lr")
        if settings.get("mention_loss_weight") == 0 and learns:
            # Without this loss it could not learn singletons. `changes` may still set it.
            start = replace(start, from_corpus=frozenset({"mention_loss_weight"}) - changes.keys())
        yield start


def _start(model: Model, preset: Recipe | None, corpus: str | None) -> Recipe:
    own, where = model.recipe, model.folder or model.recipe.preset
    if not (model.folder and own.system.resolver_class.parallel):
        raise InputError(f"--init takes a network, and {own.preset} is none", where)
    if "export" in model.card:
        raise InputError("an exported model cannot be trained: start from its source", where)
    if preset is None:
        preset = own if corpus in (None, own.corpus) else for_another_corpus(own)
    if preset.system.name != own.system.name:
        raise InputError(
            f"this model's system is {own.system.name}, and {preset.preset}'s is"
            f" {preset.system.name}: name a preset of the same system",
            where,
        )
    init = {"init": str(model.folder)}
    training = {key: value for key, value in preset.settings.flat().items() if key in _FROM_PRESET}
    return replace(
        preset,
        settings=own.settings.updated(training | init),
        stand_ins={**preset.stand_ins, **init},
        from_corpus=frozenset(),
        fixed=_fixed(own.settings.flat()),
    )


def _fixed(settings: Mapping[str, Any]) -> frozenset[str]:
    """One that is not known here, such as a plugin's, may shape the weights."""
    free = _FROM_PRESET | INFERENCE_SETTINGS | {"frozen_layers", "mention_loss_weight", "zeros"}
    free |= {"possessive_endings", "mention_filters"}
    if settings.get("head") != "coarse-to-fine":  # which has an embedding for each distance
        free.add("max_training_segments")
    if settings.get("head") in ("f-coref", "lingmess"):  # the others have one for each width
        free.add("max_span_width")
    return frozenset(settings) - free
