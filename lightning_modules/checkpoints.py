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
from lightning_modules.settings import Settings

KEY = "corefgrid"
Restored = TypeVar("Restored")


def packed(save: Callable[[Path], None]) -> dict[str, Tensor]:
    """The bytes of each file that `save` writes in a folder."""
    with TemporaryDirectory(prefix="corefgrid-") as name:
        save(folder := Path(name))
        return {
            path.relative_to(folder).as_posix(): torch.from_numpy(np.fromfile(path, np.uint8))
            for path in filter(Path.is_file, folder.rglob("*"))
        }


def unpacked(files: Mapping[str, Tensor], restore: Callable[[Path], Restored]) -> Restored:
    """The files last as long as the result, which may read them later."""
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


def settings_for(resolver: type, values: Mapping[str, Any]) -> Settings:
    """As the class that annotates the resolver's `settings`, or the first of a union that fits."""
    annotated = (inspect.get_annotations(base, eval_str=True) for base in resolver.__mro__)
    hint = next(names["settings"] for names in annotated if "settings" in names)
    for kind in get_args(hint) or [hint]:
        if kind is not Any and values.keys() <= kind().flat().keys():
            settings: Settings = kind().updated(values)
            return settings
    raise InputError(
        f"the checkpoint's settings are not those that annotate {resolver.__name__}.settings:"
        " another class, or a newer corefgrid, saved it"
    )
