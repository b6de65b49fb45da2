"""ELMo's frozen layers for any sentence. Training computes each once, for all trials."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Self

import numpy as np
import torch

from datamodules.batching.sentences import Sentence
from datamodules.files.cache import ArrayCache, digest
from lightning_modules.encoders.elmo import Elmo
from lightning_modules.encoders.elmo_files import ElmoOptions, open_weights
from lightning_modules.precision import using_tf32

_FORMAT = 1
_WORDS_AT_ONCE = 2048
_OPTIONS, _WEIGHTS = "options.json", "weights.hdf5"
_CPU = torch.device("cpu")


class ElmoLayers:
    """Computes and caches ELMo's layers.

    It is no part of the trained module, so checkpoints and workers never pass its weights.
    """

    def __init__(self, options: Path, weights: Path) -> None:
        self.options_path, self.weights_path = options, weights
        self.options = ElmoOptions.read(options)
        with open_weights(weights, self.options):
            self.shape = 1 + self.options.layers, 2 * self.options.size
        self.cache: ArrayCache | None = None
        """The disk cache. Only `prepare` opens it, so resolving a text leaves nothing on disk."""
        self._network: Elmo | None = None

    @classmethod
    def restore(cls, folder: Path) -> Self:
        """Load what `save` wrote.

        The weights are read at once, so that the folder may then be moved or replaced.
        """
        layers = cls(folder / _OPTIONS, folder / _WEIGHTS)
        layers._network_on(_CPU)
        return layers

    def save(self, folder: Path) -> None:
        folder.mkdir()
        shutil.copyfile(self.options_path, folder / _OPTIONS)
        shutil.copyfile(self.weights_path, folder / _WEIGHTS)

    def prepare(self, documents: Iterable[Sequence[Sentence]], device: torch.device = _CPU) -> None:
        """Fill the cache. Processes that do so together divide the documents between them."""
        with self.weights_path.open("rb") as file:
            weights = hashlib.file_digest(file, "sha256").hexdigest()
        cache = self.cache = ArrayCache("elmo", _FORMAT, astuple(self.options), weights)
        wanted = {digest(doc): doc for doc in documents if self._missing(doc)}
        for job in cache.claim(wanted):
            for key, layers in self._compute(self._missing(wanted[job]), device):
                cache.write(key, key[:2], layers)
        self._network = None  # training has better use for its memory

    def __call__(self, sentences: Sequence[Sentence], device: torch.device = _CPU) -> np.ndarray:
        """Return the sentences' layers as float16: [words, layers, size]."""
        found = dict(self._compute(self._missing(sentences), device))
        keys = list(map(digest, sentences))
        if self.cache:
            # Copied at once, since each mapped file holds a descriptor open.
            found |= {k: np.array(self.cache.read(k, k[:2])) for k in keys if k not in found}
        return np.concatenate([found[key] for key in keys])

    def _missing(self, sentences: Sequence[Sentence]) -> dict[str, Sentence]:
        by_key = {digest(sentence): sentence for sentence in sentences}
        return {k: s for k, s in by_key.items() if not (self.cache and self.cache.has(k, k[:2]))}

    def _compute(
        self, sentences: dict[str, Sentence], device: torch.device
    ) -> Iterator[tuple[str, np.ndarray]]:
        waiting = sorted(sentences, key=lambda key: len(sentences[key]))
        while waiting:
            count = max(_WORDS_AT_ONCE // (len(sentences[waiting[-1]]) + 2), 1)
            waiting, keys = waiting[:-count], waiting[-count:]
            batch = [sentences[key] for key in keys]
            with (
                torch.no_grad(),
                torch.autocast(device.type, enabled=False),
                using_tf32(False, device.type),
            ):
                layers, _ = self._network_on(device)(batch)
            parts = layers.half().cpu().split(list(map(len, batch)))
            yield from zip(keys, (part.numpy() for part in parts), strict=True)

    def _network_on(self, device: torch.device) -> Elmo:
        if self._network is None:
            self._network = Elmo(self.options, self.weights_path)
        return self._network.to(device)
