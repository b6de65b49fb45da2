"""The format of `results.json`, which `train` and studies leave for `corefgrid table`."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jobs.models import CARD

FORMAT_VERSION = 2
REPORTED = "results.json"


def scored(scores: Mapping[str, float], counts: str, key: str) -> dict[str, Any]:
    """Return one model's entry for one split. `key` is the split's digest."""
    return {"scores": dict(scores), "counts": counts, "key": key}


def results(rows: Sequence[Mapping[str, Any]], unfinished: int = 0) -> dict[str, Any]:
    """Return the file's contents.

    A row has a `name`, a `system` and `repeats`. A repeat has `dev` and `test` as `scored` gives
    them, `stand_ins`, `changed_code`, and `training`, which is the key of its spec. `train` leaves
    the name and the stand-ins to its model's card, and adds that card's digest as `model`.
    """
    return {"format_version": FORMAT_VERSION, "unfinished": unfinished, "rows": list(rows)}


def card_digest(model: Path) -> str:
    """Return a digest of a model's settings, epoch and dev scores, which ties results to it."""
    return hashlib.sha256((model / CARD).read_bytes()).hexdigest()[:16]
