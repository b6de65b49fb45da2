"""Load a coreference model and resolve text with it. Torch is imported only by `load`."""

import os

from datamodules.errors import InputError
from datamodules.language.passage import Passage, TextMention
from jobs.runners.predictor import Predictor
from lightning_modules.windowing import MEMORY, WINDOW, Windowing

__all__ = ["InputError", "Passage", "Predictor", "TextMention", "load"]


def load(
    model: str | os.PathLike[str],
    *,
    window: int = WINDOW,
    memory: int = MEMORY,
    singletons: bool = True,
    device: str | None = None,
) -> Predictor:
    """A model from its folder, an MLflow run's id or a baseline's name.

    A text of more than `window` words is read in windows, each of which can link to `memory`
    earlier mentions. Without `singletons`, chains of one mention are left out. The device is a GPU
    where there is one.
    """
    return Predictor.find(os.fspath(model), Windowing(window, memory), singletons, device)
