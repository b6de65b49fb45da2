"""Carries files to other nodes through Ray's object store, so that no disk has to be shared."""

import hashlib
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from datamodules.files.cache import digest
from datamodules.files.storage import cache_folder, staged

_CHUNK = 64 * 2**20


@dataclass(frozen=True)
class SharedFile:
    """A file or folder in Ray's object store. It lasts as long as the process that packed it."""

    name: str
    digest: str
    chunks: Mapping[str, list[Any]]
    """Object references, by each file's path inside the folder; "." for a lone file."""
    sizes: Mapping[str, int]

    @classmethod
    def pack(cls, path: Path) -> Self:
        """Put a file or a folder's files in the object store."""
        import ray

        chunks = {name: [ray.put(chunk) for chunk in _chunks(path / name)] for name in _files(path)}
        sizes = {name: (path / name).stat().st_size for name in chunks}
        return cls(path.name, content_digest(path), chunks, sizes)

    def unpack(self) -> Path:
        """Return this node's copy. The first caller writes it into the cache, or repairs it."""
        folder = cache_folder() / "parcels" / self.digest
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not self._is_whole(folder / self.name):
                self.write(folder / self.name)
        return folder / self.name

    def write(self, target: Path) -> None:
        """Write a copy at `target`, whole or not at all."""
        import ray

        with staged(target) as draft:
            for name, chunks in self.chunks.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                with (draft / name).open("wb") as file:
                    file.writelines(map(ray.get, chunks))

    def _is_whole(self, copy: Path) -> bool:
        return all(
            (copy / name).is_file() and (copy / name).stat().st_size == size
            for name, size in self.sizes.items()
        )


def content_digest(path: Path, without: Container[str] = ()) -> str:
    """Return a digest of a file or of a folder's files, which does not depend on their place."""
    files = {name: path / name for name in _files(path) if name not in without}
    return digest(
        {
            name: _file_digest(file, file.stat().st_ctime_ns, file.stat().st_size)
            for name, file in files.items()
        }
    )


@lru_cache(maxsize=1024)
def _file_digest(path: Path, *version: int) -> str:
    """Return a file's SHA-256. It is cached, as vector files run to gigabytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files(path: Path) -> Iterable[str]:
    """List a folder's files but the hidden ones: a cloned model's `.git` is as large as it is."""
    if path.is_file():
        return ["."]
    inside = (file.relative_to(path) for file in path.rglob("*") if file.is_file())
    return sorted(str(f) for f in inside if not any(part.startswith(".") for part in f.parts))


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _CHUNK), b"")
