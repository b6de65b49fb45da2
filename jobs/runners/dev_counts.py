"""A trial's counts on each dev document, as short text. They stay when its predictions go."""

import base64
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from jobs.systems import System
from lightning_modules.metrics.tallies import Array


def packed_counts(system: System, examples: Sequence[Any], predictions: Sequence[Any]) -> str:
    """`COLUMNS:DATA`, where the data is little-endian doubles by column, deflated, in base 64."""
    tally = system.task.counts(examples, predictions, system.objective)
    data = base64.b64encode(zlib.compress(tally.T.astype("<f8").tobytes()))
    return f"{tally.shape[1]}:{data.decode()}"


@lru_cache(maxsize=256)  # the winner's are compared with every other point's
def unpacked_counts(text: str) -> Array | None:
    """[documents, counts], or None for text that is empty or damaged."""
    try:
        columns, data = text.split(":")
        numbers = np.frombuffer(zlib.decompress(base64.b64decode(data)), "<f8")
        return numbers.reshape(int(columns), -1).T
    except (ValueError, zlib.error):
        return None
