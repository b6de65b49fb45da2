"""Writes a copy of a model: with its encoder on ONNX Runtime, or with its trained weights alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files.storage import refuse_to_replace_input
from jobs.models import UNFINISHED, Model, refuse_to_replace_trained, replacing, write_model
from jobs.runners.trained_only import write_trained_only
from lightning_modules.span.settings import SpanSettings


def export(model: Model, target: Path, int8: bool) -> None:
    """Write a model whose encoder runs on ONNX Runtime."""
    with _exporting(model, target) as (settings, draft):
        from lightning_modules.encoders.onnx_encoder import exported
        from lightning_modules.span.resolver import SpanResolver

        plain = settings.for_export()
        # Adapters are loaded into their places, and so are merged before the graph is made.
        places = {"adapter_rank": settings.adapter_rank, "frozen_layers": settings.frozen_layers}
        recipe = replace(model.recipe, settings=plain.updated(places))
        resolver = replace(model, recipe=recipe).load(Corpus("", {}, ""))
        assert isinstance(resolver, SpanResolver)
        changes = {"settings": plain.flat(), "export": "int8" if int8 else "float32"}
        if int8:
            changes["dev_scores"] = {}  # they are the source's
        (folder := draft / "encoder").mkdir()
        resolver.encoder = exported(resolver.encoder, folder, settings.max_segment_length, int8)
        write_model(resolver, {**model.card, **changes}, model.training_texts(), draft)


def export_trained_only(model: Model, target: Path) -> None:
    """Write a model without the weights that its encoder has on the Hub."""
    with _exporting(model, target) as (settings, draft):
        write_trained_only(model, settings, draft)


@contextmanager
def _exporting(model: Model, target: Path) -> Iterator[tuple[SpanSettings, Path]]:
    """Yield the settings and a draft. The export of an unfinished model is marked as that too."""
    settings = model.recipe.settings
    if not (model.folder and isinstance(settings, SpanSettings)):
        cause = "only a span model with a transformer encoder can be exported"
        raise InputError(cause, model.folder or model.recipe.preset)
    if "export" in model.card:
        raise InputError("this model is already exported: export its source", model.folder)
    unfinished = (model.folder / UNFINISHED).exists()
    refuse_to_replace_trained(target)
    refuse_to_replace_input(model.folder, target)
    refuse_to_replace_input(target, model.folder)
    with replacing(target) as draft:
        draft.mkdir(parents=True)
        yield settings, draft
        if unfinished:
            (draft / UNFINISHED).touch()
