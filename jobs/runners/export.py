"""Writes a model whose encoder runs on ONNX Runtime."""

from dataclasses import replace
from pathlib import Path

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files.storage import refuse_to_replace_input
from jobs.models import UNFINISHED, Model, refuse_to_replace_trained, replacing, write_model
from lightning_modules.span.settings import SpanSettings


def export(model: Model, target: Path, int8: bool) -> None:
    """Write the export. That of an unfinished model is marked as unfinished too."""
    settings, card = model.recipe.settings, model.card
    if not (model.folder and isinstance(settings, SpanSettings)):
        cause = "only a span model with a transformer encoder can be exported"
        raise InputError(cause, model.folder or model.recipe.preset)
    if "export" in card:
        raise InputError("this model is already exported: export its source", model.folder)
    unfinished = (model.folder / UNFINISHED).exists()
    refuse_to_replace_trained(target)
    refuse_to_replace_input(model.folder, target)
    refuse_to_replace_input(target, model.folder)
    from lightning_modules.encoders.onnx_encoder import exported
    from lightning_modules.span.resolver import SpanResolver

    texts, recipe = model.training_texts(), replace(model.recipe, settings=settings.for_export())
    resolver = replace(model, recipe=recipe).load(Corpus("", {}, ""))
    assert isinstance(resolver, SpanResolver)
    changes = {"settings": resolver.settings.flat(), "export": "int8" if int8 else "float32"}
    if int8:
        changes["dev_scores"] = {}  # they are the source's
    with replacing(target) as draft:
        (folder := draft / "encoder").mkdir(parents=True)
        resolver.encoder = exported(resolver.encoder, folder, settings.max_segment_length, int8)
        write_model(resolver, {**card, **changes}, texts, draft)
        if unfinished:
            (draft / UNFINISHED).touch()
