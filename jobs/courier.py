"""Makes a job's calls to MLflow in the background, again and again until they get through."""

import os
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from threading import Condition, Thread

from jobs.console import messages
from jobs.redaction import redacted

Errand = Callable[[], object]
_REFUSALS = {"INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST"}  # trying again cannot help
_BUGS = (AttributeError, LookupError, TypeError)
_PAUSE = 2.0
_PATIENCE_AFTER_AN_ERROR = 15.0


class Courier:
    """An errand may be cut off and run again, so running it twice must do no harm."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, Errand] = {}
        self._changed = Condition()
        self._on_duty = self._busy = False
        self._failing_since: float | None = None

    def send(self, errand: Errand, key: Hashable = None) -> None:
        """It replaces a waiting errand with the same key. Outside `on_duty` it runs at once."""
        if not self._on_duty:
            errand()
            return
        with self._changed:
            self._waiting[object() if key is None else key] = errand
            self._changed.notify_all()

    @contextmanager
    def on_duty(self, advice: str) -> Iterator[None]:
        """The block ends once all is delivered, or with `advice` after a long outage."""
        patience = _PATIENCE_AFTER_AN_ERROR
        self._on_duty = True
        Thread(target=self._work, daemon=True).start()
        try:
            yield
            patience = float(os.environ.get("COREFGRID_TRACKING_PATIENCE") or 600)
        finally:
            try:
                if not self._drain(patience):
                    messages.print(f"warning: MLflow is still out of reach. {advice}")
            finally:
                with self._changed:
                    self._on_duty = False
                    self._changed.notify_all()

    def _drain(self, patience: float) -> bool:
        started = time.monotonic()
        with self._changed:
            while self._waiting or self._busy:
                since = self._failing_since
                if since is not None and time.monotonic() - max(since, started) > patience:
                    return False
                self._changed.wait(0.5)
        return True

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or not self._on_duty)
                if not self._on_duty:
                    return
                key = next(iter(self._waiting))
                errand, self._busy = self._waiting.pop(key), True
            done = self._attempt(errand)
            with self._changed:
                if not done:
                    self._waiting.setdefault(key, errand)  # last, so that it holds up no other
                self._busy = False
                self._changed.notify_all()
            if not done:
                time.sleep(_PAUSE)

    def _attempt(self, errand: Errand) -> bool:
        try:
            errand()
        except Exception as error:
            cause = redacted(str(error)).partition("\n")[0]
            if getattr(error, "error_code", None) in _REFUSALS or isinstance(error, _BUGS):
                messages.print(f"warning: an update to MLflow failed: {cause}")
                return True
            if self._failing_since is None:
                self._failing_since = time.monotonic()
                messages.print(f"warning: MLflow is out of reach, and will catch up: {cause}")
            return False
        self._failing_since = None
        return True
