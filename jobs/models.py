"""A saved model: a folder that loads anywhere, with no network and no pickle."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from datamodules.corpus import Corpus
from datamodules.errors import InputError, listed
from datamodules.files.storage import staged
from datamodules.files.text import read_text
from datamodules.overlap import text_digest
from datamodules.plugins import absent, plugins
from jobs.model_card import model_card
from jobs.presets import SYSTEMS
from jobs.systems import Recipe

if TYPE_CHECKING:
    from lightning_modules.resolver import Resolver

FORMAT_VERSION = 1
CARD, WEIGHTS = "model.json", "weights.safetensors"
TRAINING_TEXTS = "training_texts.txt"
UNFINISHED = "UNFINISHED"
"""An empty file, in a model whose training has yet to end."""


def describe(resolver: "Resolver[Any, Any]", recipe: Recipe, corpus: Corpus[Any]) -> None:
    """Tell a new system what it is trained from, for its loggers, checkpoints and saved model."""
    resolver.training_texts = sorted({*resolver.training_texts, *_training_texts(corpus)})
    resolver.save_hyperparameters(
        {
            "system": recipe.system.name,
            "plugins": list(plugins()),
            "preset": recipe.preset,
            "stand_ins": dict(recipe.stand_ins),
            "settings": recipe.settings.flat(),
            "corpus": {
                "name": recipe.corpus,
                "options": dict(recipe.corpus_options),
                "fingerprint": corpus.fingerprint,
                "singletons": corpus.singletons,
            },
        }
    )


def refuse_to_replace(folder: Path) -> None:
    """A model may replace only a model."""
    if folder.resolve() == Path.cwd():
        raise InputError("a model cannot take the current folder's place: name a new one", folder)
    if (
        folder.exists()
        and not ((folder / CARD).is_file() and "format_version" in read_text(folder / CARD))
        and (folder.is_file() or any(folder.iterdir()))
    ):
        raise InputError("this exists, and is not a saved model: name a new folder", folder)


def refuse_to_replace_trained(folder: Path) -> None:
    """An import or an export may replace only another, which its command can make again."""
    refuse_to_replace(folder)
    if (folder / CARD).is_file():
        model = Model.open(folder)
        if model.recipe.corpus and "export" not in model.card:
            raise InputError("a trained model is here: move it, or name a new folder", folder)


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """A draft of a model, which takes the folder's place only if nothing else is lost with it."""
    refuse_to_replace(folder)
    with staged(folder.resolve()) as draft:
        yield draft
        paths = sorted(folder.iterdir()) if folder.exists() else []
        if others := [path.name for path in paths if not (draft / path.name).exists()]:
            raise InputError(
                f"saving here would delete {listed(others)}: name a new folder", folder
            )


def save_model(resolver: "Resolver[Any, Any]", folder: Path) -> None:
    """Of a system that `describe` was given."""
    card = {"format_version": FORMAT_VERSION, **resolver.hparams}
    card |= {"epoch": resolver.epochs_trained, "dev_scores": resolver.scores}
    with replacing(folder) as draft:
        draft.mkdir()
        write_model(resolver, card, resolver.training_texts, draft)


def write_model(
    resolver: "Resolver[Any, Any]", card: Mapping[str, Any], texts: Iterable[str], folder: Path
) -> None:
    from safetensors.torch import save_file

    resolver.save_assets(folder)
    save_file(_weights(resolver), folder / WEIGHTS)
    (folder / TRAINING_TEXTS).write_text("\n".join(sorted(texts)))
    (folder / "README.md").write_text(model_card(card), encoding="utf-8", errors="replace")
    (folder / CARD).write_text(json.dumps(card, indent=2) + "\n")
    (folder / WEIGHTS).chmod((folder / CARD).stat().st_mode)  # safetensors makes it private


def _training_texts(corpus: Corpus[Any]) -> set[str]:
    return set(filter(None, map(text_digest, corpus.splits.get("train", ()))))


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
    card: Mapping[str, Any] = field(default_factory=dict)
    """All of its `model.json`."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read and check a folder's settings, without loading its weights."""
        path = folder / CARD
        if not path.is_file():
            raise InputError(f"not a saved model: it has no {CARD}", folder)
        if (folder / UNFINISHED).exists():
            logging.getLogger("corefgrid").warning(
                "%s is unfinished: it is the best epoch so far. If its training was stopped, run"
                " the same `corefgrid train` command to resume",
                folder,
            )
        try:
            card = json.loads(read_text(path))
            recipe, corpus = _recipe(card), card["corpus"]
            return cls(recipe, folder.resolve(), corpus["singletons"], corpus["fingerprint"], card)
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from None
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"a missing or malformed entry: {error}", path) from None
        except InputError as error:
            raise InputError(error.cause, path, error.line) from None

    def training_texts(self) -> set[str]:
        """Their digests. A model that stores none has its corpus read, if that is as it was."""
        if self.folder is None or not self.recipe.system.trained:
            return set()
        if (self.folder / TRAINING_TEXTS).is_file():
            return set(read_text(self.folder / TRAINING_TEXTS).split())
        try:
            corpus = self.recipe.load_corpus()
        except InputError:
            return set()
        return _training_texts(corpus) if corpus.fingerprint == self.fingerprint else set()

    def in_precision(self, precision: str | None) -> Self:
        """With None, its own."""
        changes = {} if precision is None else {"precision": precision}
        settings = self.recipe.settings.updated(changes)
        return replace(self, recipe=replace(self.recipe, settings=settings))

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
        except InputError as error:  # as for an architecture that a plugin registers
            if advice := absent(self.card.get("plugins", [])):
                raise InputError(f"{error}; {advice}") from error
            raise
        if not resolver.has_finite_weights():
            cause = "its training diverged: some weights are not finite"
            raise InputError(cause, self.folder / WEIGHTS)
        return resolver


def _recipe(card: Mapping[str, Any]) -> Recipe:
    if card["system"] not in SYSTEMS and (advice := absent(card.get("plugins", []))):
        raise InputError(f"its system, {card['system']!r}, is unknown here; {advice}")
    if card["format_version"] > FORMAT_VERSION or card["system"] not in SYSTEMS:
        raise InputError(
            f"a newer corefgrid saved this model (format {card['format_version']}, system"
            f" {card['system']!r}); upgrade to load it"
        )
    system, corpus = SYSTEMS[card["system"]], card["corpus"]
    settings = system.settings.stored(card["settings"])
    return Recipe(
        system, corpus["name"], settings, corpus["options"], card["preset"], card["stand_ins"]
    )
