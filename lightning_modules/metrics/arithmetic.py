"""Arithmetic that works alike on one corpus's counts and on numpy arrays of resampled ones."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any


def ratio(numerator: float, denominator: float) -> float:
    """Divide, giving 0 where the denominator is 0. It has no `if`, so that arrays work too."""
    return (denominator != 0) * numerator / (denominator + (denominator == 0))


def mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if _is_array(values[0]) else fmean(values)


def only_if(defined: bool, value: float) -> Any:
    """Return `value` where it is defined; elsewhere None, or NaN in an array."""
    if not _is_array(defined):
        return value if defined else None
    import numpy as np  # here, so that `score` starts without it

    return np.where(defined, value, np.nan)


def _is_array(value: Any) -> bool:
    return getattr(value, "ndim", 0) > 0
