"""The driver's side: what each turn of a trial's life means for the state and for MLflow."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from datamodules.errors import InputError
from jobs.cluster.devices import UnfitNode
from jobs.cluster.storage import scratch
from jobs.console import messages, summary
from jobs.redaction import redacted
from jobs.runners.dev_counts import packed_counts
from jobs.runners.memory import is_out_of_memory, memory_advice
from jobs.runners.provenance import commits, pin, provenance
from jobs.tracking.run import describe_error
from jobs.trials.conditions import COMMITS, Conditions, read_texts
from jobs.trials.first_failures import FirstFailures
from jobs.trials.mlflow_sync import MlflowSync
from jobs.trials.predictions import read_back
from jobs.trials.reuse import Reuse
from jobs.trials.state import StudyState, read_records
from jobs.trials.study import Round, Study, Trial
from jobs.trials.uploads import Stored

MAX_ATTEMPTS = 6
"""In a row, with no epoch gained."""
_HOPELESS_TRIALS = 3  # that use up their attempts while no epoch ends: the cluster is at fault
_FAILED_KEPT = 10  # failed trials that keep their checkpoint. A later launch trains others anew


@dataclass
class TrialStates:
    study: Study
    state: StudyState
    sync: MlflowSync
    waiting: deque[Trial] = field(default_factory=deque)
    setbacks: Counter[str] = field(default_factory=Counter)
    hopeless: int = 0
    remarks: set[str] = field(default_factory=set)
    """On first epochs. Many trials make the same one."""

    def __post_init__(self) -> None:
        self._rounds: Iterator[Round] = self.study.rounds()
        self._awaited: list[Trial] = []
        self._waits = False
        self._reuse = Reuse(self.study, self.state)
        self._may_train = False
        self._failed_kept = 0
        self._first_failures: FirstFailures | None = None

    def resume(self) -> None:
        """Queue what is left, broken trials first. Failed ones get another chance."""
        study = self.study
        study.restore(lambda: read_records(self.state.storage))
        started = self.state.load(study.trials)
        self._may_train = self._settle_conditions([t for t in study.trials if not t.succeeded])
        for trial in started:
            if trial.failure and self._may_train:
                trial.ended, trial.failure, trial.details = False, "", ""
                if not trial.checkpoint:
                    trial.start_anew()
            self._catch_up(trial)
        if started:
            ended = sum(trial.ended for trial in started)
            messages.print(f"Resuming: {ended:,} of {len(study.trials):,} trials have ended")
        self.refill()
        if study.one_system and not any(trial.history for trial in study.trials):
            self._first_failures = FirstFailures(study.trials)

    def refill(self) -> None:
        """If no trial waits, go through the study's rounds as far as the results allow."""
        while not self.waiting:
            while self._awaited and (self._awaited[-1].ended or self._awaited[-1].paused):
                self._awaited.pop()
            if (self._waits and self._awaited) or (following := next(self._rounds, None)) is None:
                return
            self._start(following)

    def take(self) -> Trial:
        """The first that waits, with a checkpoint for the epochs that it has, or else with none."""
        trial = self.waiting.popleft()
        if not trial.checkpoint and not self._reuse.take_checkpoint(trial) and trial.history:
            messages.print(f"{self.study.label(trial)} starts anew, as its checkpoint is gone")
            trial.start_anew()
        return trial

    def began(self, trial: Trial) -> None:
        trial.started, trial.running = trial.started or time.time(), True
        trial.provenance = provenance(self.study.recipe(trial))
        trial.identity = self.study.identity(trial)
        self.save(trial)

    def advanced(self, trial: Trial, epoch: Stored) -> None:
        if epoch.number != trial.epochs + 1:  # Tune repeats a trial's last result
            return
        trial.history += ({"time": time.time(), "metrics": epoch.metrics, "device": epoch.device},)
        trial.files, trial.checkpoint = epoch.files or trial.files, epoch.checkpoint
        if epoch.best:
            trial.dev_counts = epoch.dev_counts
        trial.stopped_early = self.study.stops(trial, epoch.number) and not epoch.last
        if epoch.last or trial.stopped_early:
            trial.ended, trial.checkpoint = True, ""
        del self.setbacks[trial.key]
        trial.trained, trial.running = True, not trial.paused
        self.hopeless, self._first_failures = 0, None
        self.state.save(trial)
        if trial.ended:
            self._drop_spare_files(trial)  # first, so that MLflow is not sent a beaten model
        self.sync.update(trial)
        scores = summary(epoch.metrics, self.study.recipe(trial).system.task.headline)
        messages.print(f"{self.study.label(trial)}  epoch {epoch.number}  {scores}")
        if epoch.remark and epoch.remark not in self.remarks:
            messages.print(f"{self.study.label(trial)}: {epoch.remark}")
            if epoch.number == 1:
                self.remarks.add(epoch.remark)

    def broke(self, trial: Trial, error: BaseException, details: str) -> None:
        """Bad input and a lack of memory would only happen again. All else may be bad luck."""
        if trial.ended or trial.paused:
            return
        if isinstance(error, UnfitNode):
            raise error
        self.setbacks[trial.key] += 1
        cause = describe_error(error).partition("\n")[0]
        if isinstance(error, InputError):
            self._fail(trial, cause, details)
        elif is_out_of_memory(details):
            self._fail(trial, memory_advice(self.study.recipe(trial).settings), details)
        elif self.setbacks[trial.key] >= MAX_ATTEMPTS:
            self._fail(trial, f"{MAX_ATTEMPTS} attempts in a row broke off: {cause}", details)
            self.hopeless += 1
            if self.hopeless >= _HOPELESS_TRIALS:
                raise InputError(
                    f"{self.hopeless} trials broke off {MAX_ATTEMPTS} times each, and no epoch"
                    f" finished. Once the cause is fixed, run the same command to resume: {cause}"
                )
        else:
            messages.print(
                f"{self.study.label(trial)} broke off after epoch {trial.epochs}: {cause}"
            )
            self.waiting.appendleft(trial)

    def halt(self) -> None:
        """What was still running is shown as killed, and keeps its checkpoint."""
        for trial in self.study.trials:
            if trial.running and not trial.ended:
                trial.running = False
                self.sync.update(trial)

    def save(self, trial: Trial) -> None:
        self.state.save(trial)
        self.sync.update(trial)

    def _start(self, new: Round) -> None:
        for trial in new.stopped:
            if not trial.ended:
                trial.ended = trial.stopped_early = True
                self.save(trial)
                self._drop_spare_files(trial)
        due = []
        for trial, goal in new.goals.items():
            trial.pause_at = goal
            if not new.anew and _is_due(trial, new) and self._reuse.take_results(trial):
                self._take_over(trial, new)
            if new.anew or _is_due(trial, new):
                due.append(trial)
        if due and not self._may_train:  # all had ended when this launch began
            self._may_train = self._settle_conditions(due)
        for trial in due:
            if new.anew:
                messages.print(f"{self.study.label(trial)} is trained again: its model is gone")
                trial.start_anew()
            elif trial.ended:
                trial.ended = trial.stopped_early = False
                trial.test, trial.test_counts = {}, ""  # of a model that may now be replaced
        self.waiting.extend(sorted(due, key=lambda trial: not trial.started))
        self._awaited += due
        self._waits = new.awaited

    def _take_over(self, trial: Trial, new: Round) -> None:
        """Another study's results. Its stop stands only where this one's scheduler agrees."""
        self._first_failures = None
        self.state.save(trial)
        if trial.ended:
            self._drop_spare_files(trial)
        stops = self._catch_up(trial)
        if (
            trial.stopped_early
            and not (new.revives or stops)
            and self._reuse.take_checkpoint(trial)
        ):
            self.save(trial)

    def _catch_up(self, trial: Trial) -> bool:
        """With epochs that this launch did not see. Whether the study stops it at one of them."""
        verdicts = [self.study.stops(trial, epoch) for epoch in range(1, trial.epochs + 1)]
        if trial.files and not trial.dev_counts:
            self._recount(trial)
        self.sync.update(trial)
        return any(verdicts)

    def _settle_conditions(self, left: list[Trial]) -> bool:
        """Whether this launch may train. It is refused only if a trial has yet to end."""
        study, storage = self.study, self.state.storage
        if not left:
            return False
        started = (trial for trial in study.trials if trial.started)
        recipes, results = study.recipes(left), self.state.has_results(started)
        conditions = Conditions.of(storage, recipes, study.settings(), results=results)
        if conditions.changes and all(trial.failure for trial in left):
            messages.print(
                f"Failed trials are not tried again, since {conditions.changes}. To try them"
                f" regardless, delete {conditions.file.uri}"
            )
            return False
        conditions.keep(study.start_anew)
        pin(pinned := read_texts(storage / COMMITS) if results else {})
        for recipe in recipes:
            pinned |= commits(recipe.settings)
        (storage / COMMITS).write(pinned)
        return True

    def _recount(self, trial: Trial) -> None:
        """An earlier release stored no counts, but the trial still has its predictions."""
        system, examples = self.study.recipe(trial).system, self.study.corpus(trial).split("dev")
        with scratch() as folder:
            with suppress(InputError, OSError):  # it then goes without
                (self.state.files(trial) / trial.files / "predictions").download(folder)
            path = folder / f"dev{system.task.suffix}"
            predictions = read_back(system, examples, path, trial.scores)
        if predictions:
            trial.dev_counts = packed_counts(system, examples, predictions)
            self.state.save(trial)

    def _fail(self, trial: Trial, cause: str, details: str) -> None:
        if self._failed_kept >= _FAILED_KEPT and trial.trained:
            trial.checkpoint = trial.files = ""
        self._failed_kept += bool(trial.checkpoint)
        trial.started = trial.started or time.time()
        trial.failure, trial.details, trial.ended = cause, redacted(details), True
        self.save(trial)
        messages.print(f"{self.study.label(trial)} failed: {cause}")
        self._drop_spare_files(trial)
        if first := self._first_failures:
            first.add(trial, self.waiting)
            if first.conclusive:
                raise InputError(
                    f"the first {len(first.failed)} trials all failed for one cause, so the rest"
                    f" were not tried: {cause}"
                )

    def _drop_spare_files(self, ended: Trial) -> None:
        for trial in self.study.spare(ended):
            if trial.files:
                trial.files = ""
                self.save(trial)


def _is_due(trial: Trial, new: Round) -> bool:
    revived = new.revives and trial.stopped_early and not 0 < trial.pause_at <= trial.epochs
    return revived or not (trial.ended or trial.paused)
