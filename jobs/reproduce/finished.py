"""The rows of GAP's table that release 0.1.0 stored, each in a folder of its own."""

from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files.cache import digest
from jobs.cluster.storage import Storage
from jobs.models import CARD
from jobs.systems import Recipe
from jobs.tracking.run import Run
from jobs.trials.study import Trial

_RECORD = "finished.json"


def finished_earlier(
    root: Path, recipe: Recipe, corpus: Corpus[Any], workers: int
) -> tuple[Trial, Storage] | None:
    """The folder's name holds a digest of the corpus and workers, and its model has the rest."""
    seed = recipe.settings.seed
    for path in sorted((root / recipe.preset).glob(f"seed-{seed}-*/{_RECORD}")):
        folder = Storage.at(path.parent)
        try:
            if not (card := (folder / "model" / CARD).read()):
                continue
            options = {k: v for k, v in recipe.flat().items() if k not in recipe.settings.flat()}
            name = digest(card["settings"] | options, corpus.fingerprint, workers, "0.1.0")[:8]
            if path.parent.name.endswith(name) and _same_model(recipe, card["settings"], folder):
                record = (folder / _RECORD).read()
                run = Run(uri="", experiment="", id=record["run"])  # only its id is shown
                return Trial(0, {"seed": seed}, run, test=record["test"], ended=True), folder
        except (AttributeError, KeyError, TypeError) as error:
            cause = f"a missing or malformed entry: {error}; delete its folder to train it anew"
            raise InputError(cause, path) from None
    return None


def _same_model(recipe: Recipe, settings: dict[str, Any], folder: Storage) -> bool:
    """A later setting counts as having had its default, and the encoder by its commit or files."""
    from lightning_modules.encoders.frozen_source import EncoderSource

    then, now = recipe.system.settings().flat() | settings, recipe.settings.flat()
    if encoder := (folder / "model" / "assets.json").read().get("encoder"):
        then["encoder"] = encoder["revision"]
        now["encoder"] = EncoderSource.find(now["encoder"]).revision
    return then == now
