"""A small form of a saved model: only its trained weights, over an encoder on the Hub."""

import shutil
from pathlib import Path
from typing import Any

from datamodules.errors import InputError, listed
from jobs.model_card import HUB_NAME
from jobs.models import CARD, FORMAT_VERSION, PRETRAINED, WEIGHTS, Model, write_card
from lightning_modules.encoders.hub import commit_of
from lightning_modules.span.settings import SpanSettings

_ENCODER, _PREFIX = "encoder", "encoder.model."
_FORMAT_VERSION = 2  # an earlier release must refuse it. A whole model is still of format 1


def write_trained_only(model: Model, settings: SpanSettings, folder: Path) -> None:
    """Write the weights that differ from the Hub's, in 16 bits, and the commit of the others."""
    import torch
    from safetensors.torch import load_file, save_file

    from lightning_modules.encoders.loading import load_tokenizer, loading

    assert model.folder
    name = settings.encoder
    if not HUB_NAME.fullmatch(name) or Path(name).exists():
        raise InputError(f"its encoder, {name}, is not on the Hub, so no weight can be left out")
    with loading(name):
        commit = commit_of(name)
    encoder, theirs = _pretrained(settings, commit)
    if encoder.tokenizer.get_vocab() != load_tokenizer(str(model.folder / _ENCODER)).get_vocab():
        raise InputError(f"the vocabulary of {name} on the Hub is no longer this model's")
    weights = load_file(model.folder / WEIGHTS)
    same = [
        key for key, own in weights.items() if own.equal(theirs.get(_on_hub(key), torch.empty(0)))
    ]
    own = {
        key: weight.half() if weight.is_floating_point() else weight
        for key, weight in weights.items()
        if key not in same
    }
    _copy_assets(model.folder, folder)
    save_file(own, folder / WEIGHTS)
    pretrained = {"commit": commit, "weights": same}
    write_card({**model.card, "format_version": _FORMAT_VERSION, PRETRAINED: pretrained}, folder)


def write_whole(model: Model, folder: Path) -> None:
    """Write the usual form of such a model. It downloads the encoder if that is not cached."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file, save_file

    settings, card = model.recipe.settings, dict(model.card)
    assert model.folder and isinstance(settings, SpanSettings)
    try:
        pretrained, weights = card.pop(PRETRAINED), load_file(model.folder / WEIGHTS)
        commit, left_out = pretrained["commit"], pretrained["weights"]
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise InputError(f"the model is damaged: {error}", model.folder) from error
    encoder, theirs = _pretrained(settings, commit)
    if missing := [key for key in left_out if _on_hub(key) not in theirs]:
        raise InputError(f"{settings.encoder} lacks {listed(missing, 3)}", model.folder)
    weights = {key: w.float() if w.is_floating_point() else w for key, w in weights.items()}
    _copy_assets(model.folder, folder)
    encoder.save(folder / _ENCODER)
    save_file(weights | {key: theirs[_on_hub(key)] for key in left_out}, folder / WEIGHTS)
    write_card(card | {"format_version": FORMAT_VERSION}, folder)
    if (described := model.folder / "README.md").is_file():  # its author may have added to it
        shutil.copyfile(described, folder / described.name)


def _pretrained(settings: SpanSettings, commit: str) -> tuple[Any, dict[str, Any]]:
    """Return the Hub's encoder, and its weights under a span model's names."""
    from lightning_modules.encoders.loading import quietly
    from lightning_modules.encoders.transformer import TransformerEncoder

    with quietly():
        encoder = TransformerEncoder.pretrained(settings.encoder, settings.encoder_layers, commit)
    return encoder, encoder.model.state_dict(prefix=_PREFIX)


def _on_hub(key: str) -> str:
    return key.replace(".base_layer.", ".")  # an adapter wraps the layer


def _copy_assets(source: Path, target: Path) -> None:
    rewritten = {_ENCODER, WEIGHTS, CARD, "README.md"}

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [n for n in names if n[0] == "." or (Path(folder) == source and n in rewritten)]

    shutil.copytree(
        source, target, ignore=left_out, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
