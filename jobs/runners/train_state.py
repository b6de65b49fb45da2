"""What `train` keeps beside its model until it has finished, so that the same command resumes.

    unfinished-training/state.json   what is being trained, its MLflow run, and each epoch so far
    unfinished-training/epoch-N/     the last epoch's checkpoint, and its model until that is moved

An epoch counts once `state.json` lists it, so a crash at any moment leaves the last whole one.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from datamodules.errors import InputError, listed
from datamodules.files.storage import staged
from datamodules.files.text import read_text
from jobs.events import Epoch
from jobs.models import UNFINISHED

FORMAT_VERSION = 1
FOLDER, CHECKPOINT = "unfinished-training", "last.ckpt"
_STATE = "state.json"


@dataclass
class TrainState:
    out: Path
    experiment: Mapping[str, Any]
    """The settings, the corpus and the number of workers."""
    provenance: Mapping[str, str] = field(default_factory=dict)
    run: str = ""
    history: list[dict[str, Any]] = field(default_factory=list)
    """For each epoch, its `time` and the `Epoch`."""

    @classmethod
    def read(cls, out: Path) -> Self | None:
        path = out / FOLDER / _STATE
        if not path.is_file():
            return None
        try:
            stored = json.loads(read_text(path))
            if stored.pop("format_version") > FORMAT_VERSION:
                raise InputError("a newer corefgrid began this training; upgrade", path)
            return cls(out, **stored)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            cause = f"a missing or malformed entry: {error}; delete this folder to train anew"
            raise InputError(cause, path.parent) from None

    @property
    def folder(self) -> Path:
        return self.out / FOLDER

    @property
    def epochs(self) -> list[Epoch]:
        return [Epoch(**entry["epoch"]) for entry in self.history]

    @property
    def trained(self) -> bool:
        return bool(self.history) and self.epochs[-1].last

    @property
    def checkpoint(self) -> Path | None:
        return self._last_files / CHECKPOINT if self.history else None

    @property
    def has_its_model(self) -> bool:
        """Not if the user has since moved or replaced it."""
        model = self.out / "model"
        if not model.exists():
            return bool(self.history) and (self._last_files / "model").is_dir()
        return self.trained or (bool(self.history) and (model / UNFINISHED).exists())

    def differences(self, experiment: Mapping[str, Any]) -> str:
        """A setting that a later release added is none."""
        return listed(
            f"{key} was {value} and is now {experiment.get(key)}"
            for key, value in self.experiment.items()
            if experiment.get(key) != value
        )

    def save(self) -> None:
        stored = {"format_version": FORMAT_VERSION, **vars(self)}
        del stored["out"]
        with staged(self.folder / _STATE) as draft:
            draft.write_text(json.dumps(stored))
            _flush(draft)

    @contextmanager
    def incoming(self) -> Iterator[Path]:
        """A new folder for the workers to write in. Those of a killed run may still be writing."""
        for spare in self.folder.glob("incoming-*"):
            shutil.rmtree(spare, ignore_errors=True)
        self.folder.mkdir(exist_ok=True)
        try:
            with TemporaryDirectory(prefix="incoming-", dir=self.folder) as name:
                yield Path(name)
        finally:
            if not self.history:
                self.delete()

    def add(self, epoch: Epoch, files: Path) -> None:
        """Move in the checkpoint, model and predictions that the epoch left in `files`."""
        own = self.folder / f"epoch-{epoch.number}"
        shutil.rmtree(own, ignore_errors=True)
        own.mkdir()
        for path in list(files.iterdir()):
            path.rename(own / path.name)
        if epoch.best:
            (own / "model" / UNFINISHED).touch()
        for path in filter(Path.is_file, own.rglob("*")):
            _flush(path)
        self.history.append({"time": time.time(), "epoch": asdict(epoch) | {"dev_counts": ""}})
        self.save()
        self.publish()

    def publish(self) -> None:
        """Move the last epoch's files to where the user finds them. It can be repeated."""
        own = self._last_files
        for path in own.glob("predictions/*"):
            (self.out / "predictions").mkdir(exist_ok=True)
            path.replace(self.out / "predictions" / path.name)
        if (own / "model").is_dir():
            if (self.out / "model").exists():
                (self.out / "model").rename(own / "beaten")
            (own / "model").rename(self.out / "model")
        if self.trained:
            (self.out / "model" / UNFINISHED).unlink(missing_ok=True)
        with staged(self.out / "metrics.json") as draft:
            draft.write_text(json.dumps([epoch.metrics for epoch in self.epochs], indent=2))
        for spare in {own / "beaten", *self.folder.glob("epoch-*")} - {own}:
            shutil.rmtree(spare, ignore_errors=True)

    def delete(self) -> None:
        (self.folder / _STATE).unlink(missing_ok=True)  # first, so that no part counts alone
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def _last_files(self) -> Path:
        return self.folder / f"epoch-{len(self.history)}"


def _flush(path: Path) -> None:
    """Or a power cut could keep the state and lose what it names."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
