"""Times a short training on a sample of a corpus, and scales it to the whole."""

import resource
import secrets
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from time import monotonic
from typing import Any

from datamodules.corpus import Corpus
from datamodules.document import Document
from jobs.cluster.storage import Storage, scratch
from jobs.systems import Recipe

_TRAIN_WORDS, _DEV_WORDS = 20_000, 6_000
_FEWEST = 3  # examples for each worker


@dataclass(frozen=True)
class Timing:
    """A training's cost: times in seconds on the whole corpus, and sizes in bytes."""

    start: float
    """The time before each attempt's training, and for filling caches in its first epoch."""
    training: float
    scoring: float
    saving: float
    memory: int
    """A worker's peak: on its GPU, if it has one."""
    model: int
    checkpoint: int
    upload: float = 0.0
    """The time to store a checkpoint and a model. A pause waits for it."""
    download: float = 0.0
    gpu_memory: int = 0
    """All that its GPU has."""
    imports: float = 0.0
    """The time that each new process spends on imports."""

    @property
    def epoch(self) -> float:
        return self.training + self.scoring + self.saving


def timed(
    recipe: Recipe, corpus: Corpus[Any], workers: int, storage: Storage | None = None
) -> Timing:
    """Time a training.

    Call it on every worker of a new process, so that the peak memory is its own.

    The longest examples come first. They give that peak, and pay for what is loaded on first use.
    """
    import torch

    splits = {s: corpus.split(s) for s in ("train", "dev")}
    longest = {s: sorted(splits[s], key=_length)[-2 * workers :] for s in splits}
    sample = {
        "train": _sample(splits["train"], _TRAIN_WORDS, workers),
        "dev": _sample(splits["dev"], _DEV_WORDS, workers),
    }
    on_gpu = torch.cuda.is_available()
    cache = 0 if on_gpu else recipe.settings.frozen_cache_bytes
    with scratch() as folder:
        _epochs(recipe, replace(corpus, splits=longest), folder / "longest", 1)
        own = folder / "sample"
        start, *seconds = _epochs(recipe, replace(corpus, splits=sample), own, 2 if cache else 1)
        model, checkpoint = _size(own / "best"), _size(own / "checkpoint")
        transfers = _transfers(own, storage) if storage and model else (0.0, 0.0)
    train_scale, dev_scale = (len(splits[split]) / len(sample[split]) for split in splits)
    (first_training, first_scoring, saving), (training, scoring, _) = seconds[:3], seconds[-3:]
    training, scoring = training * train_scale, scoring * dev_scale
    start += max(first_training * train_scale + first_scoring * dev_scale - training - scoring, 0)
    memory = torch.cuda.max_memory_reserved() if on_gpu else _peak_memory() + cache
    total = torch.cuda.mem_get_info()[1] if on_gpu else 0
    return Timing(start, training, scoring, saving, memory, model, checkpoint, *transfers, total)


def _transfers(folder: Path, storage: Storage) -> tuple[float, float]:
    """Return the seconds to upload a trial's files, and to download its checkpoint."""
    place, began = storage / f"probe-{secrets.token_hex(8)}", monotonic()
    try:
        place.upload(folder)
        stored = monotonic()
        (place / "checkpoint").download(folder / "again")
        return stored - began, monotonic() - stored
    finally:
        place.delete()


def _epochs(recipe: Recipe, corpus: Corpus[Any], folder: Path, count: int) -> list[float]:
    """Return the seconds before training, then each epoch's in training, scoring and saving."""
    import torch
    from pytorch_lightning.callbacks import LambdaCallback

    from jobs.runners.loops import fit

    marks = [monotonic()]

    def mark(*_: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        marks.append(monotonic())

    def as_in_a_trial(_: Any, resolver: Any) -> None:
        resolver.checkpoints_hold_assets = False

    hooks = ("train_epoch_start", "validation_start", "validation_end")
    clock = LambdaCallback(on_fit_start=as_in_a_trial, **{f"on_{hook}": mark for hook in hooks})
    epochs = max(recipe.settings.epochs, count + 1)  # the last saves less
    recipe = recipe.updated({"epochs": epochs})
    checkpoint = folder / "checkpoint" / "last.ckpt"
    best = folder / "best"
    fit(recipe, corpus, best, lambda _: None, checkpoint, callbacks=[clock], pause_at=count)
    mark()
    return [after - before for before, after in pairwise(marks)]


def _sample(examples: Sequence[Any], words: int, workers: int) -> list[Any]:
    """Pick about that many words a worker, evenly from the shortest example to the longest."""
    ordered = sorted(examples, key=_length)
    each = max(round(words * len(ordered) / max(sum(map(_length, ordered)), 1)), _FEWEST)
    count = min(each * workers, len(ordered))
    return [ordered[int((place + 0.5) * len(ordered) / count)] for place in range(count)]


def _length(example: Any) -> int:
    return len(example.words if isinstance(example, Document) else example.text.split())


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _peak_memory() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
