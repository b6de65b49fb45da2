"""The folders of a table's repeats, and which of them hold the experiment that is asked for."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files.cache import digest
from jobs.cluster.storage import Storage
from jobs.models import CARD
from jobs.reproduce.table import Repeat
from jobs.runners.train import Trained
from jobs.systems import Recipe
from lightning_modules.gap.settings import NO_ENCODER

RECORD = "finished.json"


@dataclass(frozen=True)
class Experiment:
    """One seed of a row."""

    recipe: Recipe
    workers: int
    values: dict[str, Any]
    """All that tells it from another. The encoder counts by its commit, or by its files."""

    @classmethod
    def of(cls, recipe: Recipe, corpus: Corpus[Any], workers: int) -> Self:
        from lightning_modules.encoders.frozen_source import EncoderSource

        values = recipe.settings.flat() | {"corpus": corpus.fingerprint, "workers": workers}
        if values.get("encoder", NO_ENCODER) != NO_ENCODER:
            values["encoder"] = EncoderSource.find(str(values["encoder"])).revision
        return cls(recipe, workers, values)

    def with_seed(self, seed: int) -> Self:
        recipe = self.recipe.updated({"seed": seed})
        return type(self)(recipe, self.workers, self.values | {"seed": seed})

    def folder(self, root: Path) -> Path:
        name = f"seed-{self.values['seed']}-{digest(self.values)[:8]}"
        return root / self.recipe.preset / name

    def record(self, trained: Trained) -> Repeat:
        assert trained.test is not None
        folder, scores = trained.model.parent, trained.test.scores.flat()
        record = {"run": trained.run.id, "test": scores, "experiment": self.values}
        Storage.at(folder / RECORD).write(record)
        return Repeat(self.values["seed"], trained.run.id, folder, scores)

    def finished(self, root: Path) -> Repeat | None:
        """A setting that was added since counts as having had its default."""
        seed, defaults = self.values["seed"], self.recipe.system.settings().flat()
        for path in sorted((root / self.recipe.preset).glob(f"seed-{seed}-*/{RECORD}")):
            try:
                record = Storage.at(path).read()
                stored = defaults | (record.get("experiment") or self._unrecorded(path.parent))
                if self.values.items() <= stored.items():
                    return Repeat(seed, record["run"], path.parent, record["test"])
            except (AttributeError, KeyError, TypeError) as error:
                cause = f"a missing or malformed entry: {error}; delete its folder to train it anew"
                raise InputError(cause, path) from None
        return None

    def _unrecorded(self, folder: Path) -> dict[str, Any]:
        """Release 0.1.0 left the values in the model, and a digest of some in the folder's name."""
        if not (card := Storage.at(folder / "model" / CARD).read()):
            return {}
        flat, corpus = card["settings"] | asdict(self.recipe.options), self.values["corpus"]
        if not folder.name.endswith(digest(flat, corpus, self.workers, "0.1.0")[:8]):
            return {}
        values = card["settings"] | {"corpus": corpus, "workers": self.workers}
        if encoder := Storage.at(folder / "model" / "assets.json").read().get("encoder"):
            values["encoder"] = encoder["revision"]
        return dict(values)
