"""Frees a study's storage. Scores, and the models that it reports, always stay."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

from jobs.cluster.storage import Storage
from jobs.control.status import status
from jobs.runners.reported import REPORTED
from jobs.runners.stored import read_disposable
from jobs.trials.lease import LEASE, live_holder
from jobs.trials.state import StudyState, read_trials, record_file
from jobs.trials.trial import Trial

KINDS = {
    "leftovers": "uploads that were cut off",
    "beaten": "models and checkpoints of trials that did not win",
    "checkpoints": "models and checkpoints of trials that may resume",
}


@dataclass
class Cleaning:
    """What can be deleted from one study's storage."""

    study: Storage
    running: bool = False
    sizes: Counter[str] = field(default_factory=Counter)
    """Bytes that can go, by kind."""
    kept: int = 0
    leftovers: list[Storage] = field(default_factory=list)
    beaten: set[str] = field(default_factory=set)
    unfinished: set[str] = field(default_factory=set)
    """Both hold trials' keys."""

    def freed(self, checkpoints: bool) -> int:
        return self.sizes.total() - (0 if checkpoints else self.sizes["checkpoints"])

    def as_json(self, checkpoints: bool) -> dict[str, Any]:
        place = {"name": self.study.name, "storage": self.study.uri, "running": self.running}
        sizes = {kind: self.sizes[kind] for kind in KINDS}
        return place | sizes | {"kept": self.kept, "freed": self.freed(checkpoints)}

    @classmethod
    def plan(cls, study: Storage) -> Self:
        if (summary := status(study))["state"] == "running":
            return cls(study, running=True)
        return cls.of(study, summary)

    @classmethod
    def of(cls, study: Storage, summary: dict[str, Any] | None) -> Self:
        """Sort a study's files by kind. `summary` is its status, unless that may be stale."""
        trials, plan = read_trials(study), cls(study)
        winners = _winners(study, list(trials.values()), summary) if summary else set()
        folders: Counter[tuple[str, ...]] = Counter()
        for path, size in (study / "files").sizes().items():
            folders[tuple(path.split("/")[:2])] += size
        for parts, size in folders.items():
            trial = trials.get(parts[0])
            if trial is None or parts[-1] not in (trial.files, trial.checkpoint):
                plan.leftovers.append(study / "files" / "/".join(parts))
                plan.sizes["leftovers"] += size
            elif trial.test or trial.key in winners:
                plan.kept += size
            elif winners:
                plan.beaten.add(trial.key)
                plan.sizes["beaten"] += size
            elif trial.checkpoint or not trial.succeeded:
                plan.unfinished.add(trial.key)
                plan.sizes["checkpoints"] += size
            else:
                plan.kept += size
        return plan


def clean(study: Storage, checkpoints: bool) -> Cleaning:
    """Delete what can go. It holds the study's lease, so that no driver starts meanwhile."""
    if live_holder(study / LEASE):
        return Cleaning(study, running=True)
    before = status(study)
    with StudyState.open(study) as state:
        # A launch may have come and gone while the lease was being taken.
        same = status(study)["trials"] == before["trials"]
        plan = Cleaning.of(study, before if same else None)
        for key in plan.beaten | (plan.unfinished if checkpoints else set()):
            state.lease.check()
            record = record_file(study, key)  # first, so that it names nothing deleted
            record.write(record.read() | {"files": "", "checkpoint": ""})
            (study / "files" / key).delete()
        for leftover in plan.leftovers:
            state.lease.check()
            leftover.delete()
    return plan


def _winners(study: Storage, trials: list[Trial], summary: dict[str, Any]) -> set[str]:
    """Return the keys of the trials to keep, once a launch has chosen among all of them.

    Until then it is empty: a failed trial is tried again, a launch may have fewer samples than an
    earlier one, and `reproduce` chooses no winner.
    """
    stored = read_disposable(study / REPORTED)
    judged = summary["state"] == "finished" and summary["trials"]["finished"] == len(trials)
    if not (stored and judged):
        return set()
    named = {repeat["trial"] for row in stored["rows"] for repeat in row["repeats"]}
    return named | {trial.key for trial in trials if trial.test}
