"""A trial's stored predictions, read back so that they need not be made again."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from datamodules.errors import InputError
from jobs.systems import System


def read_back(
    system: System, examples: Sequence[Any], path: Path, recorded: Mapping[str, float]
) -> list[Any] | None:
    """Return a file's predictions if they give the `recorded` scores, which zeros may prevent."""
    try:
        predictions = system.task.read_predictions(examples, path, recorded)
    except (InputError, OSError):
        return None
    scores = system.task.score(examples, predictions).flat()
    names = {system.objective} | (scores.keys() & recorded.keys())
    same = (math.isclose(scores.get(n, math.nan), recorded.get(n, math.nan)) for n in names)
    return predictions if all(same) else None
