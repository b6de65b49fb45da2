"""Tune's ASHA, told of trials by their lasting names so that it can be replayed."""

from dataclasses import dataclass
from typing import Any

_REDUCTION = 3


@dataclass(frozen=True)
class _Named:
    trial_id: str


class Asha:
    """Stops a trial at a rung unless it is in the best third so far."""

    def __init__(self, first: int, epochs: int) -> None:
        from ray.tune.schedulers import ASHAScheduler

        self.scheduler: Any = ASHAScheduler(
            "epoch", "merit", "max", epochs + 1, grace_period=first, reduction_factor=_REDUCTION
        )
        self.rungs = [first * _REDUCTION**n for n in range(epochs.bit_length())]

    def stops(self, key: str, epoch: int, merit: float) -> bool:
        if epoch == 1:
            self.scheduler.on_trial_add(None, _Named(key))
        result = {"epoch": epoch, "merit": merit}
        return bool(self.scheduler.on_trial_result(None, _Named(key), result) == "STOP")
