"""The driver's thread that writes the summary for `corefgrid status`, and looks for `cancel`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread
from typing import Any, Self

from datamodules.errors import InputError
from jobs.console import messages
from jobs.runners.stored import read_disposable
from jobs.trials.lease import CANCEL
from jobs.trials.state import StudyState
from jobs.trials.study import Study
from jobs.trials.summary import FORMAT_VERSION, SUMMARY, summarise
from jobs.trials.trial import Trial

_PAUSE = 1.0
_IDLE_FACTOR = 100  # a large study is summarised less often, for 1% of a core at most


class Monitor:
    """Keeps `status.json` up to date while a study runs, and notices a request to cancel."""

    def __init__(self, study: Study, state: StudyState) -> None:
        self.study, self.state = study, state
        self.system = study.recipe(study.trials[0]).system
        self.cancelled = self.cancelled_now = False
        self.loaded = False
        """Whether the trials have been read from storage. Until then the last summary stands."""
        self.concluded = False
        """Whether the results were scored on test, which comes after the last trial."""
        self._since: dict[Trial, float] = {}
        """For each trial that is running, when its present epoch began."""
        self._epochs, self._seconds, self._most_at_once = 0, 0.0, 1
        self._written: dict[str, Any] = {}
        self._done = Event()

    @contextmanager
    def running(self) -> Iterator[Self]:
        thread = Thread(target=self._work, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._done.set()
            thread.join()
            self._since.clear()
            with suppress(OSError, InputError):
                self._write(self._summary())
                (self.state.storage / CANCEL).delete()

    def began(self, trial: Trial) -> None:
        self._since[trial] = time.monotonic()
        self._most_at_once = max(self._most_at_once, len(self._since))

    def advanced(self, trial: Trial) -> None:
        self._epochs += 1
        self._seconds += time.monotonic() - self._since[trial]
        self._since[trial] = time.monotonic()

    def closed(self, trial: Trial) -> None:
        self._since.pop(trial, None)

    def is_running(self, trial: Trial) -> bool:
        return trial in self._since

    def _work(self) -> None:
        due = 0.0
        while True:
            with suppress(OSError, InputError):  # the next time will do
                if time.monotonic() > due:
                    started = time.thread_time()
                    summary = self._summary()
                    due = time.monotonic() + _IDLE_FACTOR * (time.thread_time() - started)
                    self._write(summary)
                self._look_for_cancel()
            if self._done.wait(_PAUSE):
                return

    def _summary(self) -> dict[str, Any]:
        study, system = self.study, self.system
        running = self._since.copy()  # the driver's own thread changes it
        summary = summarise(study.trials, running, study.label, system.objective, system.minimise)
        if not study.sweep_spec:  # a table's state also holds the trials of other commands
            summary["labels"] = {trial.key: study.label(trial) for trial in study.trials}
        return summary | {"format_version": FORMAT_VERSION, "concluded": self.concluded}

    def _write(self, summary: dict[str, Any]) -> None:
        if self.loaded and (marked := summary | {"epochs": self._epochs}) != self._written:
            self.state.lease.check()
            (self.state.storage / SUMMARY).write(summary | {"seconds_left": self._seconds_left()})
            self._written = marked

    def _seconds_left(self) -> float | None:
        """Estimate the time left at this launch's pace, with starting, scoring and storing."""
        left = sum(not trial.ended for trial in self.study.trials)
        if not (self._epochs and left):
            return None
        pace, now = self._seconds / self._epochs, time.monotonic()
        begun = sum(min(now - since, pace) for since in self._since.copy().values())
        return max(pace * self.study.epochs_left() - begun, 0) / min(self._most_at_once, left)

    def _look_for_cancel(self) -> None:
        """Read any request to cancel. It names its launch, so a leftover stops no later one."""
        request = read_disposable(self.state.storage / CANCEL)
        if request and request.get("holder") == self.state.lease.holder:
            if not self.cancelled:
                messages.print("Cancelled: no more trials start")
            self.cancelled, self.cancelled_now = True, bool(request.get("now"))
