"""Takes over what other sweeps in the same storage have trained.

A trial's record and files are copied, so no sweep's state depends on another's.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from datamodules.errors import InputError
from jobs.cluster.storage import Storage, scratch
from jobs.console import messages
from jobs.runners.spec import Changes
from jobs.tracking.run import describe_error
from jobs.trials.finding import related_sweeps
from jobs.trials.state import StudyState, read_trial, read_trials
from jobs.trials.study import Study
from jobs.trials.trial import Status, Trial


@dataclass(frozen=True)
class _Earlier:
    """A trial of another sweep."""

    folder: Storage
    trial: Trial

    @property
    def finished(self) -> bool:
        return self.trial.status is Status.FINISHED


class Reuse:
    """Finds and copies the trials whose specs equal those of a study's own, code and all."""

    def __init__(self, study: Study, state: StudyState) -> None:
        self.study, self.state = study, state
        self._told: set[str] = set()

    def take_results(self, trial: Trial) -> bool:
        """Copy the furthest results that there are, and return whether there were any.

        A finished trial's model comes too. A trial that has started takes nothing less.
        """
        found = [each for each in self._earlier(trial) if each.finished or not trial.started]
        if not found:
            return False
        best = max(found, key=lambda e: (e.finished, e.trial.epochs, bool(e.trial.files)))
        files = best.trial.files if best.finished and self._copy(best, trial) else ""
        if trial.started and not files:
            return False
        self._take(best, trial)
        trial.files, trial.checkpoint = files, ""
        return True

    def take_checkpoint(self, trial: Trial) -> bool:
        """Copy a checkpoint, and return whether there was one.

        Checkpoints are large, so this waits until the trial is to resume.
        """
        usable = [
            earlier
            for earlier in self._earlier(trial)
            if earlier.trial.checkpoint
            and not 0 < trial.pause_at <= earlier.trial.epochs
            and earlier.trial.epochs >= trial.epochs
        ]
        best = max(usable, key=lambda earlier: earlier.trial.epochs, default=None)
        if best is None or not self._copy(best, trial):
            return False
        self._take(best, trial)
        trial.reopen()
        return True

    def _earlier(self, trial: Trial) -> list[_Earlier]:
        if not self._by_key:
            return []
        now, equal = self.study.spec(trial), []
        for earlier in self._by_key.get(now.key, ()):
            then = earlier.trial.spec or now
            if then == now and not earlier.trial.changed_code:
                equal.append(earlier)
            else:
                cause = Changes.between([(then, now)]).cause or "they went on under changed code"
                self._tell(f"Not reusing trials of {earlier.folder.name}, as {cause}")
        return equal

    @cached_property
    def _by_key(self) -> dict[str, list[_Earlier]]:
        own, spec, found = self.state.storage, self.study.sweep_spec, defaultdict(list)
        root = Storage(own.uri.rpartition("/")[0])
        for name in sorted(related_sweeps(root, spec).keys() - {own.name}) if spec else ():
            try:
                trials = read_trials(root / name).values()
            except (InputError, OSError) as error:
                self._tell(f"warning: cannot reuse the trials of {name}: {describe_error(error)}")
                continue
            for trial in trials:
                if trial.spec and trial.history and not trial.failure:
                    found[trial.spec.key].append(_Earlier(root / name, trial))
        return found

    def _copy(self, earlier: _Earlier, trial: Trial) -> bool:
        """Return whether its files came whole. Its own driver, or `clean`, may be deleting them."""
        names = earlier.trial.files, earlier.trial.checkpoint
        try:
            for name in filter(None, names):
                with scratch() as folder:
                    (earlier.folder / "files" / earlier.trial.key / name).download(folder)
                    (self.state.files(trial) / name).upload(folder)
            # A record stops naming its files before they are deleted.
            now = read_trial(earlier.folder, earlier.trial.key)
        except (InputError, OSError):
            return False
        return now is not None and (now.files, now.checkpoint) == names

    def _take(self, earlier: _Earlier, trial: Trial) -> None:
        trial.take(earlier.trial)
        trial.reused_from = name = earlier.folder.name
        self._tell(f"Reusing trials of {name}. To train them anew, {self.study.start_anew}")

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            messages.print(message)
