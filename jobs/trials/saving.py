"""When a trial stores its checkpoint and its best model. Until then its epochs are only scores."""

from collections.abc import Collection
from dataclasses import dataclass, field
from time import monotonic, time

from jobs.cluster.storage import Storage

_BYTES_A_SECOND = 8e6
"""The mean rate of one trial's checkpoints. Eight then take half of a gigabit link."""
_MOST_SECONDS = 600
_UPLOADED_A_SECOND = 50e6  # a cautious rate for the last upload before the launch's deadline


@dataclass
class Saving:
    """Decides after each epoch, on a trial's first worker."""

    cancel: Storage
    """The file that asks the launch to stop."""
    epochs: Collection[int] = ()
    """The epochs at which the driver may end the trial, and will want its weights."""
    seconds: float | None = None
    """The time between checkpoints. By default it grows with their size, up to ten minutes."""
    seconds_left: float = float("inf")
    """How long the launch may still train, from when the attempt was `queued`."""
    queued: float = field(default_factory=time)

    def start(self) -> None:
        self._saved = self._asked = monotonic()
        self._began = self._saved - max(time() - self.queued, 0)

    def is_due(self, epoch: int, size: int) -> bool:
        """Return whether to write a checkpoint of about `size` bytes after this epoch."""
        now = monotonic()
        interval = (
            min(size / _BYTES_A_SECOND, _MOST_SECONDS) if self.seconds is None else self.seconds
        )
        epoch_seconds, self._asked = now - self._asked, now
        due = (
            epoch in self.epochs
            or now - self._saved + 1 >= interval  # one of under a second's worth is always written
            or now - self._began + 2 * epoch_seconds + size / _UPLOADED_A_SECOND
            >= self.seconds_left
            or self._is_cancelled()
        )
        if due:
            self._saved = now
        return due

    def _is_cancelled(self) -> bool:
        try:
            return self.cancel.age() is not None
        except OSError:  # the next epoch asks again
            return False
