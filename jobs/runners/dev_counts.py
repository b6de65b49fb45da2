"""A model's counts on each document, as short text. They stay when its predictions are deleted.

Rows are in the order of the documents' digests, so that two models' rows pair up however the
corpus's files were ordered or named when each was scored.
"""

import base64
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from datamodules.corpus import example_digest
from jobs.systems import System
from lightning_modules.metrics.tallies import Array


def packed_counts(system: System, examples: Sequence[Any], predictions: Sequence[Any]) -> str:
    """Count the predictions for the system's objective, and pack the counts."""
    return packed(system.task.counts(examples, predictions, system.objective), examples)


def packed(tally: Array, examples: Sequence[Any]) -> str:
    """Return `COLUMNS:DATA`: little-endian doubles by column, deflated, in base 64.

    `tally` is [examples, counts], in the examples' order.
    """
    ordered = tally[np.argsort(list(map(example_digest, examples)), kind="stable")]
    data = base64.b64encode(zlib.compress(ordered.T.astype("<f8").tobytes()))
    return f"{tally.shape[1]}:{data.decode()}"


@lru_cache(maxsize=256)  # the winner's are compared with every other point's
def unpacked_counts(text: str) -> Array | None:
    """Return [documents, counts], or None for text that is empty or damaged."""
    try:
        columns, data = text.split(":")
        numbers = np.frombuffer(zlib.decompress(base64.b64decode(data)), "<f8")
        return numbers.reshape(int(columns), -1).T
    except (ValueError, zlib.error):
        return None
