"""`--init`: a training that starts from a saved model's weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from datamodules.errors import InputError
from jobs.models import Model
from jobs.runners.evaluate import for_another_corpus
from jobs.runners.find_model import find_model
from jobs.systems import Recipe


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
    training = {
        key: getattr(preset.settings, key) for key in preset.settings.named(from_model=False)
    }
    return replace(
        preset,
        settings=own.settings.updated(training | init),
        stand_ins={**preset.stand_ins, **init},
        from_corpus=frozenset(),
        fixed=own.settings.fixed(),
    )
