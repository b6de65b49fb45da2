"""Takes over what other studies in the same storage have trained.

A trial's record and files are copied, so no study's state depends on another's.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property

from datamodules.errors import InputError
from jobs.cluster.storage import Storage, scratch
from jobs.console import messages
from jobs.runners.provenance import differences, provenance
from jobs.tracking.run import describe_error
from jobs.trials.state import FORMAT_VERSION, HEADER, StudyState, read_records, record_of
from jobs.trials.study import Record, Study, Trial


@dataclass(frozen=True)
class _Earlier:
    """A trial of another study."""

    folder: Storage
    key: str
    record: Record

    @property
    def finished(self) -> bool:
        return self.record.ended and not self.record.stopped_early


class Reuse:
    def __init__(self, study: Study, state: StudyState) -> None:
        self.study, self.state = study, state
        self._told: set[str] = set()

    def take_results(self, trial: Trial) -> bool:
        """Whether it got some: the furthest that there are, and a finished trial's model.

        A trial that has started takes only a finished one's, with its model.
        """
        found = [each for each in self._earlier(trial) if each.finished or not trial.started]
        if not found:
            return False
        best = max(found, key=lambda e: (e.finished, len(e.record.history), bool(e.record.files)))
        files = best.record.files if best.finished and self._copy(best, trial) else ""
        if trial.started and not files:
            return False
        self._take(best, trial, replace(best.record, files=files, checkpoint=""))
        return True

    def take_checkpoint(self, trial: Trial) -> bool:
        """Whether it got one. They are large, so this waits until the trial is to resume."""
        usable = [
            earlier
            for earlier in self._earlier(trial)
            if earlier.record.checkpoint and not 0 < trial.pause_at <= len(earlier.record.history)
        ]
        best = max(usable, key=lambda earlier: len(earlier.record.history), default=None)
        if best is None or not self._copy(best, trial):
            return False
        self._take(best, trial, replace(best.record, ended=False, stopped_early=False))
        trial.test, trial.test_counts = {}, ""
        return True

    def _earlier(self, trial: Trial) -> list[_Earlier]:
        """Not those of other training code, another Hub commit or another spaCy model."""
        found = self._by_identity and self._by_identity.get(self.study.identity(trial))
        if not found:
            return []
        now = provenance(self.study.recipe(trial))
        return [earlier for earlier in found if not differences(earlier.record.provenance, now)]

    @cached_property
    def _by_identity(self) -> dict[str, list[_Earlier]]:
        root, found = Storage(self.state.storage.uri.rpartition("/")[0]), defaultdict(list)
        for name in filter(self.study.may_reuse, root.names()):
            try:
                for identity, earlier in self._trials_of(root / name):
                    found[identity].append(earlier)
            except (InputError, OSError) as error:
                messages.print(
                    f"warning: cannot reuse the trials of {name}: {describe_error(error)}"
                )
        return found

    def _trials_of(self, folder: Storage) -> Iterator[tuple[str, _Earlier]]:
        header = (folder / HEADER).read()
        if isinstance(header, dict) and header.get("format_version") == FORMAT_VERSION:
            stored = read_records(folder)
            for key, identity in self.study.identities(folder.name, stored).items():
                record = record_of(stored[key], folder / "records" / f"{key}.json")
                if record.history and not record.failure:
                    yield identity, _Earlier(folder, key, record)

    def _copy(self, earlier: _Earlier, trial: Trial) -> bool:
        """Whether its files came whole. Its own driver, or `clean`, may be deleting them."""
        names = {role: getattr(earlier.record, role) for role in ("files", "checkpoint")}
        try:
            for name in filter(None, names.values()):
                with scratch() as folder:
                    (earlier.folder / "files" / earlier.key / name).download(folder)
                    (self.state.files(trial) / name).upload(folder)
            # A record stops naming its files before they are deleted.
            now = (earlier.folder / "records" / f"{earlier.key}.json").read() or {}
        except (InputError, OSError):
            return False
        return all(now.get(role) == name for role, name in names.items())

    def _take(self, earlier: _Earlier, trial: Trial, record: Record) -> None:
        for spec in fields(Record):
            setattr(trial, spec.name, getattr(record, spec.name))
        trial.identity, trial.reused_from = self.study.identity(trial), earlier.folder.name
        if earlier.folder.name not in self._told:
            self._told.add(earlier.folder.name)
            unchecked = ", whose training code is not on record" * (not record.provenance)
            messages.print(
                f"Reusing trials of {earlier.folder.name}{unchecked}. To train them anew,"
                f" give another {self.study.start_anew}"
            )
