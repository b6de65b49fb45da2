"""The model that a name on the command line, or in `corefgrid.load`, stands for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from datamodules.errors import InputError
from jobs.models import CARD, Model
from jobs.presets import PRESETS, find_preset
from jobs.tracking.run import download_model

_RUN = re.compile(r"(?:runs:/)?([0-9a-f]{32})(?:/model)?/?")


@contextmanager
def find_model(name: str, out: Path | None = None) -> Iterator[Model]:
    """The model in a folder, in an MLflow run (a sweep's run gives its winner), or a baseline."""
    path = Path(name).expanduser()
    if path.is_dir():
        yield Model.open(path / "model" if (path / "model" / CARD).is_file() else path)
    elif match := _RUN.fullmatch(name):
        with TemporaryDirectory(prefix="corefgrid-") as folder:
            yield Model.open(download_model(match[1], out, Path(folder)))
    elif name.lower() in PRESETS:
        recipe = find_preset(name)
        if recipe.system.trained:
            raise InputError(f"{name} is a preset, not a model: run `corefgrid train {name}` first")
        yield Model(recipe)
    else:
        raise InputError("not a model's folder, an MLflow run's id or a baseline's name", name)
