"""The events that a running job reports to its driver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

DIVERGED, RECALL_LIMIT = "train/diverged", "recall_limit"
DIVERGENCE_ADVICE = "try lower learning rates, or precision=32"


@dataclass(frozen=True)
class Progress:
    """How far a job has come in its present stage."""

    label: str
    done: int
    total: int


@dataclass(frozen=True)
class Epoch:
    """The report of a finished epoch."""

    number: int
    """The epoch's number, from 1."""
    metrics: dict[str, float]
    """The epoch's metrics, by `SPLIT/NAME`."""
    best: bool
    """Whether this epoch's model is now the saved one."""
    last: bool = False
    """Whether training ends with it."""
    dev_counts: str = field(default="", kw_only=True, repr=False)
    """The packed dev counts of a best epoch: see `jobs.runners.dev_counts`."""
    device: str = field(default="", kw_only=True)
    """The device that trained it: `cpu`, or `cuda` and the GPU's name."""
    sizes: Sequence[int] = field(default=(), kw_only=True, repr=False)
    """About how many bytes its model and its checkpoint take."""

    @property
    def dev_scores(self) -> dict[str, float]:
        return {k.removeprefix("dev/"): v for k, v in self.metrics.items() if k.startswith("dev/")}

    @property
    def remark(self) -> str:
        """A note for the user to read beside the scores, or an empty string."""
        if DIVERGED in self.metrics:
            best = int(self.metrics["dev/best_epoch"])
            return (
                f"training diverged, and ends with the model of epoch {best}; {DIVERGENCE_ADVICE}"
            )
        if self.number == 1 and f"train/{RECALL_LIMIT}" in self.metrics:
            train, dev = (self.metrics[f"{split}/{RECALL_LIMIT}"] for split in ("train", "dev"))
            return (
                f"the span limits allow a mention recall of {train:.1%} on train, {dev:.1%} on dev"
            )
        return ""


Event = Progress | Epoch
Report = Callable[[Event], None]
