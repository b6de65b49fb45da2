"""Tells a cause that would fail every trial from one that fails some values of an axis."""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from jobs.trials.trial import Status, Trial

ENOUGH = 5


def cause_of(failure: str) -> str:
    """Return a message without its numbers and ids, so that those of one cause are equal."""
    return re.sub(r"\b[0-9a-f]*\d[0-9a-f]*\b", "0", failure)


@dataclass
class FailuresInARow:
    """The trials that have failed since an epoch last ended."""

    trials: Sequence[Trial]
    failed: list[Trial] = field(default_factory=list)
    causes: set[str] = field(default_factory=set)
    witnesses: set[Trial] = field(default_factory=set)
    """Trials that must also fail before the launch is given up. A sound one may need an hour to
    show that it is sound, while others fail at once."""

    def add(self, trial: Trial, cause: str, waiting: deque[Trial]) -> None:
        """Count a failure, and queue first the point that is least like the failed ones."""
        self.failed.append(trial)
        self.causes.add(cause_of(cause))
        if len(self.failed) < ENOUGH and waiting:
            tried = {item for one in (*self.failed, *self.witnesses) for item in one.point.items()}
            unlike = max(reversed(waiting), key=lambda one: len(one.point.items() - tried))
            waiting.remove(unlike)
            waiting.appendleft(unlike)
            self.witnesses.add(unlike)
        elif len(self.failed) == ENOUGH:
            self.witnesses.update(one for one in self.trials if one.status is Status.RUNNING)

    @property
    def conclusive(self) -> bool:
        """Whether the trials that are left would fail too."""
        return (
            len(self.failed) >= ENOUGH
            and len(self.causes) == 1
            and all(trial.failure for trial in self.witnesses)
            and not all(trial.ended for trial in self.trials)
        )
