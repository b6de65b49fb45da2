"""What a running job tells whoever started it."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Progress:
    label: str
    done: int
    total: int


@dataclass(frozen=True)
class Epoch:
    number: int
    """From 1."""
    metrics: dict[str, float]
    """By `SPLIT/NAME`."""
    best: bool
    """Whether this epoch's model is now the saved one."""
    last: bool = False
    """Whether training ends with it."""
    dev_counts: str = field(default="", kw_only=True, repr=False)
    """Of a best epoch: see `jobs.dev_counts`."""
    device: str = field(default="", kw_only=True)
    """What trained it: `cpu`, or `cuda` and the GPU's name."""


Event = Progress | Epoch
Report = Callable[[Event], None]
