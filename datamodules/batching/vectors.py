"""Frozen word vectors, converted once to tables that every process maps from the cache."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from datamodules.batching.glove import read_vectors
from datamodules.files.cache import ArrayCache
from datamodules.spelling import folded

Arrays = dict[str, np.ndarray]
_FORMAT = 2
_COMMONEST = 1000
log = logging.getLogger("corefgrid")


class Vectors(Protocol):
    size: int

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        """[words, size]: each of length 1, or zeros for a word that has no vector."""

    def save(self, folder: Path) -> None:
        """Write every vector, so that a model needs no other file for words that it never saw."""


class WordVectors:
    """Words are found by a 64-bit hash, so no process builds a dictionary of millions of them."""

    ARRAYS = ("vectors", "hashes", "rows", "cased")

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.size: int = arrays["vectors"].shape[1]

    @classmethod
    def from_text(cls, path: Path, *, fold: bool = False) -> Self:
        """With `fold`, it holds tokens as `folded` spells them, which is how to look them up."""
        status = path.stat()
        source = str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return cls(cached_arrays((source, fold), cls.ARRAYS, lambda: _convert(path, fold)))

    def lookup(self, words: Sequence[str]) -> np.ndarray:
        vectors, hashes, rows, cased = (self.arrays[name] for name in self.ARRAYS)
        spellings = words if cased[0] else map(str.lower, words)
        wanted = np.array([_hash(word) for word in spellings], dtype=np.uint64)
        places = np.minimum(np.searchsorted(hashes, wanted), len(hashes) - 1)
        return np.asarray(vectors[rows[places]], np.float32) * (hashes[places] == wanted)[:, None]

    def save(self, folder: Path) -> None:
        save_arrays(self.arrays, folder)


def warn_if_foreign(key: str, vectors: Vectors, counts: Counter[str]) -> None:
    """A file for another language, or with no column of tokens, reads well and gives only zeros."""
    common = [word for word, _ in counts.most_common(_COMMONEST)]
    if common and (known := int(vectors.lookup(common).any(1).sum())) < len(common) / 10:
        message = "%s has a vector for only %d of the %d commonest training words"
        log.warning(message, key, known, len(common))


def cached_arrays(source: object, names: Sequence[str], build: Callable[[], Arrays]) -> Arrays:
    """One process builds them, and the others wait for it."""
    cache = ArrayCache("vectors", _FORMAT, source)
    for _ in cache.claim(["table"]):
        if not all(cache.has(name, "table") for name in names):
            for name, array in build().items():
                cache.write(name, "table", array)
    return {name: cache.read(name, "table") for name in names}


def save_arrays(arrays: Arrays, folder: Path) -> None:
    """Save the arrays, as hard links if the disk allows: each better epoch saves them again."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        try:
            (folder / f"{name}.npy").hardlink_to(getattr(array, "filename", ""))
        except OSError:
            np.save(folder / f"{name}.npy", array)


def load_arrays(folder: Path, names: Sequence[str]) -> Arrays:
    try:
        return {name: np.load(folder / f"{name}.npy", mmap_mode="r") for name in names}
    except EOFError as error:
        raise ValueError(f"a table in {folder.name} is empty") from error


def unit_length(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)


def _convert(path: Path, fold: bool) -> Arrays:
    log.warning("converting %s to a table, once", path)
    table, hashes, cased = bytearray(), [], False
    for token, vector in _folded_entries(path) if fold else read_vectors(path):
        table += unit_length(vector).astype(np.float16).tobytes()
        hashes.append(_hash(token))
        cased = cased or token != token.lower()
    # Reversed, so that the last of a token's lines counts, as in Lee et al.'s code.
    distinct, from_end = np.unique(np.array(hashes[::-1], dtype=np.uint64), return_index=True)
    if repeats := len(hashes) - len(distinct):
        log.warning("%s repeats %d token(s); the last vector of each is kept", path, repeats)
    return {
        "vectors": np.frombuffer(table, np.float16).reshape(len(hashes), -1),
        "hashes": distinct,
        "rows": len(hashes) - 1 - from_end,
        "cased": np.array([cased]),
    }


def _folded_entries(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each folded token and its vector. Files list the commonest first, which counts."""
    seen = set()
    for token, vector in read_vectors(path):
        if (spelling := folded(token)) not in seen:
            seen.add(spelling)
            yield spelling, vector


def _hash(word: str) -> int:
    return int.from_bytes(hashlib.blake2b(word.encode(errors="replace"), digest_size=8).digest())
