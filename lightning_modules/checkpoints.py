"""A system's assets and settings in a Lightning checkpoint, as data that loads without code."""

import inspect
import shutil
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any, TypeVar, get_args

import numpy as np
import torch
from torch import Tensor

from datamodules.errors import InputError
from datamodules.plugins import plugins
from lightning_modules.settings import Settings

KEY = "corefgrid"
Restored = TypeVar("Restored")


def packed(save: Callable[[Path], None]) -> dict[str, Tensor]:
    """Return the bytes of each file that `save` writes in a folder."""
    with TemporaryDirectory(prefix="corefgrid-") as name:
        save(folder := Path(name))
        return {
            path.relative_to(folder).as_posix(): torch.from_numpy(np.fromfile(path, np.uint8))
            for path in filter(Path.is_file, folder.rglob("*"))
        }


def unpacked(files: Mapping[str, Tensor], restore: Callable[[Path], Restored]) -> Restored:
    """Return what `restore` makes of the files. They last as long as that does."""
    folder = Path(mkdtemp(prefix="corefgrid-")).resolve()
    try:
        for name, data in files.items():
            if not (path := (folder / name).resolve()).is_relative_to(folder):
                raise InputError(f"the checkpoint names a file outside its own folder: {name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            data.numpy().tofile(path)
        restored = restore(folder)
    except BaseException:
        shutil.rmtree(folder)
        raise
    weakref.finalize(restored, shutil.rmtree, folder, ignore_errors=True)
    return restored


def annotated_settings(owner: type) -> tuple[Any, ...]:
    """Return the class that annotates a resolver's or a head's `settings`, or each of a union."""
    annotated = (inspect.get_annotations(base, eval_str=True) for base in owner.__mro__)
    hint = next(names["settings"] for names in annotated if "settings" in names)
    return () if hint is Any else get_args(hint) or (hint,)


def settings_for(resolver: type, values: Mapping[str, Any]) -> Settings:
    """Return a checkpoint's settings, as the annotated class or the nearest subclass that fits.

    A plugin may give one of our resolvers more settings, for its head.
    """
    plugins()
    kinds = list(annotated_settings(resolver))
    for kind in kinds:
        if values.keys() <= set(kind.named()):
            settings: Settings = kind().updated(values)
            return settings
        kinds += kind.__subclasses__()
    raise InputError(
        f"the checkpoint's settings are not those that annotate {resolver.__name__}.settings:"
        " another class, or a newer corefgrid, saved it"
    )
