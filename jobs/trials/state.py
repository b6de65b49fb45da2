"""A study's state in storage. Only the driver writes it.

    study.json             the format's version, the study's id, and a sweep's `SweepSpec`
    commits.json           the commit of each Hub model, which every launch loads
    records/TRIAL.json     a trial's `Record`, with its `TrainingSpec`
    files/TRIAL/NAME/      a checkpoint, or a model with its predictions

A worker uploads files under a new name, and they count only once a record names them. So a crash
at any moment leaves the last whole epoch, and a worker that outlives its attempt can harm nothing.
"""

import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from typing import Self

from datamodules.errors import InputError
from jobs.cluster.storage import Storage
from jobs.console import messages
from jobs.runners.spec import TrainingSpec
from jobs.runners.stored import read_versioned, well_formed
from jobs.tracking.run import describe_error
from jobs.trials.lease import LEASE, Lease
from jobs.trials.sweep_spec import SweepSpec
from jobs.trials.trial import Record, Trial

FORMAT_VERSION = 2
HEADER, COMMITS = "study.json", "commits.json"
THREADS = 16
_PATIENCE = 300  # seconds for which storage may be down
_HEADER_ADVICE = "delete this file and run the sweep's command again: no trial is lost"
_RECORD_ADVICE = "delete the file to run the trial anew"


@dataclass(frozen=True)
class Header:
    id: str
    """Ties MLflow's runs to this state: the same settings in other storage are another study."""
    sweep: SweepSpec | None = None
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, storage: Storage) -> Self | None:
        if not (stored := read_versioned(file := storage / HEADER, FORMAT_VERSION, _HEADER_ADVICE)):
            return None
        with well_formed(file, _HEADER_ADVICE):
            sweep = stored.get("sweep") and SweepSpec.stored(stored["sweep"])
            return cls(stored["id"], sweep, stored["format_version"])

    def write(self, storage: Storage) -> None:
        (storage / HEADER).write(asdict(self))


@dataclass(frozen=True)
class StudyState:
    """A study's state, while this process holds its lease."""

    storage: Storage
    header: Header
    lease: Lease

    @classmethod
    @contextmanager
    def open(cls, storage: Storage, sweep: SweepSpec | None = None) -> Iterator[Self]:
        with Lease(storage / LEASE).held() as lease:
            if (header := Header.read(storage)) is None:
                (header := Header(secrets.token_hex(16), sweep)).write(storage)
            yield cls(storage, header, lease)

    def save(self, trial: Trial) -> None:
        """Write a trial's record, then delete the files that the record does not name."""
        record = {spec.name: getattr(trial, spec.name) for spec in fields(Record)}
        record |= {"spec": trial.spec and vars(trial.spec), "format_version": FORMAT_VERSION}
        record |= {"settings": trial.point, "number": trial.number, "row": trial.row}

        def commit() -> None:
            self.lease.check()
            record_file(self.storage, trial.key).write(record)

        _persistently(commit, self.storage)
        self.tidy(trial)

    def tidy(self, trial: Trial) -> None:
        with self.storage.tidying():
            if not (wanted := {trial.checkpoint, trial.files} - {""}):
                self.files(trial).delete()
            for name in set(self.files(trial).names()) - wanted:
                (self.files(trial) / name).delete()

    def files(self, trial: Trial) -> Storage:
        return self.storage / "files" / trial.key


def record_file(storage: Storage, key: str) -> Storage:
    return storage / "records" / f"{key}.json"


def read_trials(storage: Storage) -> dict[str, Trial]:
    """Return every trial that has a record, by key."""
    names = (storage / "records").names()
    keys = [name.removesuffix(".json") for name in names if name.endswith(".json")]
    with ThreadPoolExecutor(THREADS) as pool:
        trials = pool.map(lambda key: read_trial(storage, key), keys)
        return {trial.key: trial for trial in trials if trial}


def read_trial(storage: Storage, key: str) -> Trial | None:
    """Read one record. A field that it lacks has its default, so format 1 has no `spec`."""
    file = record_file(storage, key)
    if (stored := read_versioned(file, FORMAT_VERSION, _RECORD_ADVICE, unmarked=1)) is None:
        return None
    with well_formed(file, _RECORD_ADVICE):
        known = {spec.name: stored[spec.name] for spec in fields(Record) if spec.name in stored}
        known["history"] = tuple(stored["history"])
        known["spec"] = stored.get("spec") and TrainingSpec.stored(stored["spec"])
        if not isinstance(known.get("dev_counts", ""), str):
            raise TypeError("dev_counts")
        number, row = stored.get("number", 0), tuple(stored.get("row", ()))
        return Trial(number, dict(stored["settings"]), key=key, row=row, **known)


def read_commits(storage: Storage) -> dict[str, str]:
    with well_formed(file := storage / COMMITS, "delete it to load the latest commits"):
        return dict(file.read() or {})


def _persistently(action: Callable[[], None], storage: Storage) -> None:
    deadline = None
    while True:
        try:
            return action()
        except OSError as error:
            if deadline is None:
                deadline = time.monotonic() + _PATIENCE
                messages.print(f"warning: waiting for storage: {describe_error(error)}")
            if time.monotonic() > deadline:
                cause = f"cannot write here: {error}. Fix that, and run the command again"
                raise InputError(cause, storage.uri) from None
            time.sleep(5)
