"""A saved model: a folder that loads anywhere, with no network and no pickle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.storage import staged
from datamodules.text import read_text
from jobs.presets import SYSTEMS
from jobs.systems import Recipe

if TYPE_CHECKING:
    from lightning_modules.resolver import Resolver

FORMAT_VERSION = 1
CARD, WEIGHTS = "model.json", "weights.safetensors"


def save_model(
    resolver: "Resolver[Any, Any]", recipe: Recipe, corpus: Corpus[Any], epoch: int, folder: Path
) -> None:
    from safetensors.torch import save_file

    card = {
        "format_version": FORMAT_VERSION,
        "system": recipe.system.name,
        "preset": recipe.preset,
        "stand_ins": dict(recipe.stand_ins),
        "settings": recipe.settings.flat(),
        "corpus": {
            "name": recipe.corpus,
            "options": dict(recipe.corpus_options),
            "fingerprint": corpus.fingerprint,
            "singletons": corpus.singletons,
        },
        "epoch": epoch,
        "dev_scores": resolver.scores,
    }
    with staged(folder) as draft:
        draft.mkdir()
        resolver.save_assets(draft)
        save_file(_weights(resolver), draft / WEIGHTS)
        (draft / CARD).write_text(json.dumps(card, indent=2) + "\n")
        (draft / WEIGHTS).chmod((draft / CARD).stat().st_mode)  # safetensors makes it private


def _weights(resolver: "Resolver[Any, Any]") -> dict[str, Any]:
    """Tied weights once. Each is moved apart: on a GPU, an LSTM's are views of one buffer."""
    distinct = {id(w): (name, w) for name, w in resolver.state_dict(keep_vars=True).items()}
    return {name: weight.detach().cpu().contiguous() for name, weight in distinct.values()}


@dataclass(frozen=True)
class Model:
    """A model that is ready to load: a saved one, or a baseline, which has no folder."""

    recipe: Recipe
    folder: Path | None = None
    singletons: bool = True
    """Whether its training corpus annotates them."""
    fingerprint: str = ""
    """Of its training corpus."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read and check a folder's settings, without loading its weights."""
        path = folder / CARD
        if not path.is_file():
            raise InputError(f"not a saved model: it has no {CARD}", folder)
        try:
            card = json.loads(read_text(path))
            recipe, corpus = _recipe(card), card["corpus"]
            return cls(recipe, folder.resolve(), corpus["singletons"], corpus["fingerprint"])
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from None
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"a missing or malformed entry: {error}", path) from None
        except InputError as error:
            raise InputError(error.cause, path, error.line) from None

    def load(self, corpus: Corpus[Any]) -> "Resolver[Any, Any]":
        from safetensors import SafetensorError
        from safetensors.torch import load_model as load_weights

        kind, settings = self.recipe.system.resolver_class, self.recipe.settings
        if self.folder is None:
            return kind.create(settings, corpus)
        try:
            resolver = kind.restore(settings, self.folder)
            load_weights(resolver, self.folder / WEIGHTS)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise InputError(f"the model is damaged: {error}", self.folder) from error
        return resolver


def _recipe(card: Mapping[str, Any]) -> Recipe:
    if card["format_version"] > FORMAT_VERSION or card["system"] not in SYSTEMS:
        raise InputError(
            f"a newer corefgrid saved this model (format {card['format_version']}, system"
            f" {card['system']!r}); upgrade to load it"
        )
    system, corpus = SYSTEMS[card["system"]], card["corpus"]
    settings = system.settings().updated(card["settings"])
    return Recipe(
        system, corpus["name"], settings, corpus["options"], card["preset"], card["stand_ins"]
    )
