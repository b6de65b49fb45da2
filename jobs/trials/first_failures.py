"""Tells a cause that would fail every trial from one that fails some values of an axis."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from jobs.trials.study import Trial

ENOUGH = 5


@dataclass
class FirstFailures:
    """Told of failures only while no trial has ended an epoch."""

    trials: Sequence[Trial]
    failed: list[Trial] = field(default_factory=list)
    causes: set[str] = field(default_factory=set)
    witnesses: set[Trial] = field(default_factory=set)
    """They must fail too. A sound trial may need an hour to show it, while others fail at once."""

    def add(self, trial: Trial, waiting: deque[Trial]) -> None:
        """A grid's first points are much alike, so one that is unlike them is put first."""
        self.failed.append(trial)
        self.causes.add(re.sub(r"\d+", "0", trial.failure))
        if len(self.failed) < ENOUGH and waiting:
            tried = {item for one in (*self.failed, *self.witnesses) for item in one.point.items()}
            unlike = max(reversed(waiting), key=lambda one: len(one.point.items() - tried))
            waiting.remove(unlike)
            waiting.appendleft(unlike)
            self.witnesses.add(unlike)
        elif len(self.failed) == ENOUGH:
            self.witnesses.update(one for one in self.trials if one.running)

    @property
    def conclusive(self) -> bool:
        return (
            len(self.failed) >= ENOUGH
            and len(self.causes) == 1
            and all(trial.failure for trial in self.witnesses)
            and not all(trial.ended for trial in self.trials)
        )
