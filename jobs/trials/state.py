"""A study's state in storage. Only the driver writes it.

    study.json             the format's version, and the study's id
    commits.json           the commit of each Hub model, which every launch loads
    conditions.json        the settings, spaCy's model and the training code's digests
    records/TRIAL.json     a `Record`
    files/TRIAL/NAME/      a checkpoint, or a model with its predictions

A worker uploads files under a new name, and they count only once a record names them. So a crash
at any moment leaves the last whole epoch, and a worker that outlives its attempt can harm nothing.
"""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from typing import Any, Self

from datamodules.errors import InputError
from jobs.cluster.storage import Storage
from jobs.console import messages
from jobs.tracking.run import describe_error
from jobs.trials.lease import Lease
from jobs.trials.study import Record, Records, Trial

FORMAT_VERSION = 1
HEADER = "study.json"
_PATIENCE = 300  # seconds for which storage may be down


@dataclass(frozen=True)
class StudyState:
    storage: Storage
    id: str
    """Ties MLflow's runs to this state: the same settings in other storage are another study."""
    lease: Lease

    @classmethod
    @contextmanager
    def open(cls, storage: Storage) -> Iterator[Self]:
        lease = Lease(storage / "lease.json")
        with lease.held():
            if (header := (storage / HEADER).read()) is None:
                header = {"format_version": FORMAT_VERSION, "id": secrets.token_hex(16)}
                (storage / HEADER).write(header)
            if not (isinstance(header, dict) and {"format_version", "id"} <= header.keys()):
                raise InputError("not a study's header", (storage / HEADER).uri)
            if header["format_version"] > FORMAT_VERSION:
                raise InputError("a newer corefgrid wrote this state; upgrade", storage.uri)
            yield cls(storage, header["id"], lease)

    def load(self, trials: Iterable[Trial]) -> list[Trial]:
        """Fill in the trials that were started before, and return those."""
        stored = set((self.storage / "records").names())
        started = [trial for trial in trials if f"{trial.key}.json" in stored]
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self._load, started))
        return started

    def has_results(self, started: Iterable[Trial]) -> bool:
        """The records of trials that this launch does not hold are taken to have some."""
        blank = {f"{trial.key}.json" for trial in started if not trial.history}
        return not blank.issuperset((self.storage / "records").names())

    def save(self, trial: Trial) -> None:
        """Write its record, then delete the files that the record does not name."""
        record = {spec.name: getattr(trial, spec.name) for spec in fields(Record)}

        def commit() -> None:
            self.lease.check()
            self._record(trial).write(record | {"settings": trial.point, "number": trial.number})

        _persistently(commit, self.storage)
        self.tidy(trial)

    def tidy(self, trial: Trial) -> None:
        with suppress(OSError):  # the next time will do
            if not (wanted := {trial.checkpoint, trial.files} - {""}):
                self.files(trial).delete()
            for name in set(self.files(trial).names()) - wanted:
                (self.files(trial) / name).delete()

    def files(self, trial: Trial) -> Storage:
        return self.storage / "files" / trial.key

    def _record(self, trial: Trial) -> Storage:
        return self.storage / "records" / f"{trial.key}.json"

    def _load(self, trial: Trial) -> None:
        vars(trial).update(vars(record_of(self._record(trial).read(), self._record(trial))))


def read_records(storage: Storage) -> Records:
    """All of a study's, whichever trials it holds now."""
    folder = storage / "records"
    names = folder.names()
    with ThreadPoolExecutor(16) as pool:
        stored = list(pool.map(lambda name: (folder / name).read(), names))
    return {
        name.removesuffix(".json"): record
        for name, record in zip(names, stored, strict=True)
        if isinstance(record, dict) and isinstance(record.get("settings"), dict)
    }


def record_of(stored: Any, where: Storage) -> Record:
    record = Record()
    try:
        for spec in fields(Record):
            if spec.name in stored or not spec.metadata.get("optional"):
                setattr(record, spec.name, stored[spec.name])
        if not isinstance(record.dev_counts, str):
            raise TypeError("dev_counts")
        record.history = tuple(record.history)
    except (KeyError, TypeError) as error:
        cause = f"a missing or malformed entry: {error}; delete the file to run the trial anew"
        raise InputError(cause, where.uri) from None
    return record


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
