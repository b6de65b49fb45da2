"""Keeps a command's output from being read as part of a corpus."""

import os
from pathlib import Path

from datamodules.corpora.splits import SPLIT_WORDS, split_of
from datamodules.errors import InputError
from datamodules.files.storage import refuse_to_write_into_corpus
from datamodules.formats.folders import holds_chains


def refuse_to_join_input(source: Path, target: Path) -> None:
    """Refuse to write predictions into a corpus, also where `source` is one file or split of it."""
    refuse_to_write_into_corpus(source, target)
    source, target = (Path(os.path.realpath(p.parent), p.name) for p in (source, target))
    if not (source.is_dir() or (source.is_file() and holds_chains(source))):
        return
    for folder in source.parents:
        if _split_in(folder, source) and _split_in(folder, target) and _is_corpus(folder):
            split = _split_in(folder, target)
            cause = f"it would be read as gold, in the {split} split of {folder}"
            raise InputError(f"{cause}: name an output outside that folder", target)


def _split_in(folder: Path, path: Path) -> str | None:
    """Return the split that the folder's own entry names: `out/test.conll` is in none."""
    if not path.is_relative_to(folder) or path == folder:
        return None
    first, *rest = path.relative_to(folder).parts
    return SPLIT_WORDS.get(first.lower()) if rest or path.is_dir() else split_of(Path(first))


def _is_corpus(folder: Path) -> bool:
    """Whether a folder has chains to train on, and another split."""
    parts = {entry: _split_in(folder, entry) for entry in folder.glob("[!.]*")}
    splits = {
        split
        for entry, split in parts.items()
        if split and any(f.is_file() and holds_chains(f) for f in (entry, *entry.glob("*")))
    }
    return "train" in splits and len(splits) > 1
