"""Makes a job's calls to MLflow in the background, and retries them until they succeed."""

import os
import re
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from threading import Condition, Thread

from datamodules.errors import InputError
from jobs.console import messages
from jobs.redaction import redacted

Call = Callable[[], object]
_REFUSALS = {
    "BAD_REQUEST",
    "CUSTOMER_UNAUTHORIZED",
    "INVALID_PARAMETER_VALUE",
    "PERMISSION_DENIED",
    "RESOURCE_DOES_NOT_EXIST",
    "UNAUTHENTICATED",
}
# MLflow has no code for 413, and gives none to a failed upload: only the message has the status.
_REFUSED = re.compile(r"\b(?:401|403|413) (?:!= 200|Client Error)|\(AccessDenied\)")
_OWN_FAULTS = (AttributeError, InputError, LookupError, TypeError)
_PAUSE, _LONGEST_PAUSE = 2.0, 30.0
_PATIENCE_AFTER_AN_ERROR = 15.0
_RETRIES_IF_BUSY = 3


def is_refusal(error: Exception) -> bool:
    """Whether trying again cannot help."""
    return (
        getattr(error, "error_code", None) in _REFUSALS
        or isinstance(error, _OWN_FAULTS)
        or bool(_REFUSED.search(str(error)))
    )


def _may_be_busy(error: Exception) -> bool:
    """Whether it has the code that MLflow also gives a database with no free connection."""
    return getattr(error, "error_code", None) == "BAD_REQUEST"


def each(*calls: Call) -> None:
    """Run them in turn. A refusal cancels no other, and is raised at the end."""
    refusals = []
    for call in calls:
        try:
            call()
        except Exception as error:
            if not is_refusal(error):
                raise
            refusals.append(error)
    if refusals:
        raise next(filter(_may_be_busy, refusals), refusals[0])


class RetryQueue:
    """A call may be cut off and run again, so running it twice must do no harm."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, Call] = {}
        self._refused: set[Hashable] = set()
        self._reported: set[str] = set()
        self._changed = Condition()
        self._running = self._busy = False
        self._failing_since: float | None = None
        self._pause = 0.0
        self._retries_if_busy = _RETRIES_IF_BUSY

    def send(self, call: Call, key: Hashable = None) -> None:
        """Queue a call, in place of one with the same key. Outside `running` it runs at once."""
        if not self._running:
            call()
            return
        with self._changed:
            self._waiting[object() if key is None else key] = call
            self._changed.notify_all()

    @contextmanager
    def running(self, advice: str) -> Iterator[None]:
        """Send in the background, and wait for all at the end.

        If some calls fail, print `advice`.
        """
        patience = _PATIENCE_AFTER_AN_ERROR
        self._running = True
        Thread(target=self._work, daemon=True).start()
        try:
            yield
            patience = float(os.environ.get("COREFGRID_TRACKING_PATIENCE") or 600)
        finally:
            try:
                if not self._drain(patience):
                    messages.print(f"warning: MLflow is still out of reach. {advice}")
                elif self._refused:
                    messages.print(f"warning: MLflow refused some updates. {advice}")
            finally:
                with self._changed:
                    self._running = False
                    self._changed.notify_all()

    def _drain(self, patience: float) -> bool:
        started = time.monotonic()
        with self._changed:
            self._pause = 0.0  # the server may have come back during a long pause
            self._changed.notify_all()
            while self._waiting or self._busy:
                since = self._failing_since
                if since is not None and time.monotonic() - max(since, started) > patience:
                    return False
                self._changed.wait(0.5)
        return True

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: not (self._pause and self._running), self._pause)
                self._changed.wait_for(lambda: self._waiting or not self._running)
                if not self._running:
                    return
                key = next(iter(self._waiting))
                call, self._busy = self._waiting.pop(key), True
            done = self._attempt(key, call)
            with self._changed:
                if not done:
                    self._waiting.setdefault(key, call)  # last, so that it delays no other
                self._pause = 0.0 if done else min(2 * self._pause or _PAUSE, _LONGEST_PAUSE)
                self._busy = False
                self._changed.notify_all()

    def _call(self, call: Call) -> None:
        """Make a call, and again while the database may be busy.

        Only a success renews the retries, or a server that refuses all would hold up every call.
        """
        while True:
            try:
                try:
                    call()
                except KeyError:  # MLflow was reading os.environ as another thread changed it
                    call()
            except Exception as error:
                if not (_may_be_busy(error) and self._retries_if_busy):
                    raise
                time.sleep(_PAUSE * 2 ** (_RETRIES_IF_BUSY - self._retries_if_busy))
                self._retries_if_busy -= 1
            else:
                self._retries_if_busy = _RETRIES_IF_BUSY
                return

    def _attempt(self, key: Hashable, call: Call) -> bool:
        try:
            self._call(call)
        except Exception as error:
            cause = redacted(str(error)).partition("\n")[0]
            if not is_refusal(error):
                if self._failing_since is None:
                    self._failing_since = time.monotonic()
                    messages.print(f"warning: MLflow is out of reach, and will catch up: {cause}")
                return False
            self._refused.add(key)
            if cause not in self._reported:
                self._reported.add(cause)
                messages.print(f"warning: an update to MLflow was refused: {cause}")
        else:
            self._refused.discard(key)
        self._failing_since = None
        return True
