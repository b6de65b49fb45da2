"""The driver's side: what each turn of a trial's life means for the state and for MLflow."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from datamodules.errors import InputError
from jobs.cluster.devices import UnfitNode
from jobs.cluster.storage import Storage
from jobs.console import messages, summary
from jobs.redaction import redacted
from jobs.runners.memory import is_out_of_memory, memory_advice
from jobs.runners.spec import CHANGED_CODE, Changes, commits, pin
from jobs.tracking.run import describe_error
from jobs.trials import upgrade
from jobs.trials.giving_up import FailuresInARow
from jobs.trials.mlflow_sync import MlflowSync
from jobs.trials.reuse import Reuse
from jobs.trials.state import COMMITS, StudyState, read_commits, read_trials
from jobs.trials.study import Holding, Round, Study
from jobs.trials.trial import Status, Trial
from jobs.trials.unfit_nodes import NodeFault, UnfitNodes
from jobs.trials.uploads import Stored

MAX_ATTEMPTS = 6
"""How often in a row a trial may crash without finishing an epoch."""
_FAILED_KEPT = 10  # failed trials that keep their checkpoint. A later launch trains others anew


@dataclass
class TrialStates:
    """Queues a study's trials, and records what happens to each in the state and in MLflow."""

    study: Study
    state: StudyState
    sync: MlflowSync
    allow_changed_code: bool = False
    waiting: deque[Trial] = field(default_factory=deque)
    retries: Counter[str] = field(default_factory=Counter)
    nodes: UnfitNodes = field(default_factory=UnfitNodes)
    remarks: set[str] = field(default_factory=set)
    """The remarks on first epochs that have been shown. Many trials make the same one."""

    def __post_init__(self) -> None:
        self._rounds: Iterator[Round] = self.study.rounds()
        self._awaited: list[Trial] = []
        self._waits = False
        self._holding: Holding | None = None
        self._with_weights: set[Trial] = set()
        self._reuse = Reuse(self.study, self.state)
        self._changes = Changes.between(())
        self._obstacle = ""
        self._failed_kept = 0
        self._failures = FailuresInARow(self.study.trials)

    def resume(self) -> None:
        """Load the stored trials, and queue what is left. Failed trials get another try."""
        study, started = self.study, self._load()
        self._changes = Changes.between(
            (trial.spec, study.spec(trial)) for trial in started if trial.spec and trial.history
        )
        self._obstacle = self._changes.obstacle(self.allow_changed_code, study.start_anew)
        for trial in started:
            if trial.failure and not self._obstacle:
                trial.ended, trial.failure, trial.details = False, "", ""
                if not trial.checkpoint:
                    trial.start_anew()
            self._catch_up(trial)
        ended = sum(trial.ended for trial in started)
        self.refill()
        if started:
            messages.print(f"Resuming: {ended:,} of {len(study.trials):,} trials have ended")
        self._changes.warn(study.start_anew)
        if any(trial.failure for trial in started):
            messages.print(f"Failed trials are not tried again, since {self._obstacle}")
        if self.waiting and self._changes.other_code:
            self.sync.send(lambda: self.sync.parent.log(tags={CHANGED_CODE: "true"}))

    def refill(self) -> None:
        """If no trial waits, go through the study's rounds as far as the results allow."""
        while not self.waiting:
            while self._awaited and (self._awaited[-1].ended or self._awaited[-1].paused):
                self._awaited.pop()
            if (self._waits and self._awaited) or (following := next(self._rounds, None)) is None:
                return
            self._start(following)

    def take(self) -> Trial:
        """Return the first trial that waits, with the best checkpoint that there is for it."""
        trial = self.waiting.popleft()
        if not trial.checkpoint:
            self._reuse.take_checkpoint(trial)
        if (first := trial.resumes_from + 1) <= trial.epochs:
            messages.print(
                f"{self.study.label(trial)} trains again from epoch {first}, as the weights of"
                f" epoch {trial.epochs} were not kept"
            )
        return trial

    def saved_epochs(self, trial: Trial) -> set[int]:
        """Return the epochs after which a trial must store its weights, whatever the clock says."""
        unwanted = self._holding and not self._holding.count
        return {*self.study.stopping_epochs(trial), *(() if unwanted else [trial.pause_at])}

    def on_start(self, trial: Trial) -> None:
        trial.started, trial.running = trial.started or time.time(), True
        trial.reached = trial.resumes_from
        if not trial.history:
            trial.spec = self.study.spec(trial)
        self.save(trial)

    def on_epoch(self, trial: Trial, epoch: Stored) -> None:
        if epoch.number != trial.reached + 1:  # Tune repeats a trial's last result
            return
        if self._changes.other_code:
            trial.spec, trial.changed_code = self.study.spec(trial), True
        is_new = epoch.number > trial.epochs
        _record(trial, epoch)
        if epoch.last or (is_new and self.study.stops(trial, epoch.number)):
            trial.ended, trial.stopped_early, trial.checkpoint = True, not epoch.last, ""
        self.nodes.on_epoch(epoch.node)
        if is_new or epoch.checkpoint or epoch.last:  # one that is only trained again is no gain
            del self.retries[trial.key]
            self._failures = FailuresInARow(self.study.trials)
        trial.trained, trial.running = True, trial.status is Status.RUNNING
        self.state.save(trial)
        if trial.ended:
            self._delete_beaten_models(trial)  # first, so that MLflow is not sent one
        elif trial.paused:
            self._with_weights.add(trial)
            self._delete_weights_beyond_holding()
        self.sync.update(trial)
        scores = summary(epoch.metrics, self.study.recipe(trial).system.task.headline)
        messages.print(f"{self.study.label(trial)}  epoch {epoch.number}  {scores}")
        if epoch.remark and epoch.remark not in self.remarks:
            messages.print(f"{self.study.label(trial)}: {epoch.remark}")
            if epoch.number == 1:
                self.remarks.add(epoch.remark)

    def on_error(self, trial: Trial, error: BaseException, details: str) -> None:
        """Fail a trial or queue it again. Bad input and a lack of memory would only recur."""
        if trial.ended or trial.paused:
            return
        if isinstance(error, UnfitNode):
            raise error
        if isinstance(error, NodeFault):
            self._on_node_fault(trial, error, details)
            return
        self.retries[trial.key] += 1
        cause = describe_error(error).partition("\n")[0]
        if isinstance(error, InputError):
            self._fail(trial, cause, details)
        elif is_out_of_memory(details):
            self._fail(trial, memory_advice(self.study.recipe(trial).settings), details)
        elif self.retries[trial.key] >= MAX_ATTEMPTS:
            crashes = f"the trial crashed {MAX_ATTEMPTS} times without finishing an epoch"
            self._fail(trial, f"{crashes}: {cause}", details, crashed=True)
        else:
            messages.print(f"{self.study.label(trial)} crashed after epoch {trial.epochs}: {cause}")
            self.waiting.appendleft(trial)

    def halt(self) -> None:
        """Show what was still running as killed. It keeps its checkpoint."""
        for trial in self.study.trials:
            if trial.status is Status.RUNNING:
                trial.running = False
                self.sync.update(trial)

    def save(self, trial: Trial) -> None:
        self.state.save(trial)
        self.sync.update(trial)

    def _on_node_fault(self, trial: Trial, fault: NodeFault, details: str) -> None:
        """Queue the trial again, unless the driver cannot load what it names either."""
        recipe = self.study.recipe(trial)
        try:
            recipe.system.resolver_class.check(recipe.settings)
        except InputError as error:
            self._fail(trial, describe_error(error), details)
            return
        messages.print(redacted(f"{self.study.label(trial)} could not run {fault}"))
        self.nodes.on_fault(fault)
        self.waiting.appendleft(trial)

    def _delete_weights_beyond_holding(self) -> None:
        if not (holding := self._holding):
            return
        self._with_weights = {t for t in self._with_weights if t.checkpoint}
        idle = (t for t in self._with_weights if t.status in (Status.PAUSED, Status.STOPPED))
        merits = {t: merit for t in idle if (merit := holding.merit(t)) is not None}
        ranking = sorted(merits, key=lambda trial: (merits[trial], -trial.number), reverse=True)
        for trial in ranking[holding.count :]:
            trial.checkpoint = trial.files = ""
            self.save(trial)

    def _load(self) -> list[Trial]:
        """Fill in the trials that have records and return them, with the Hub's commits pinned."""
        study, storage = self.study, self.state.storage
        stored = read_trials(storage)
        pin(pinned := read_commits(storage) if any(t.history for t in stored.values()) else {})
        for recipe in study.recipes():
            pinned |= commits(recipe.settings)
        (storage / COMMITS).write(pinned)
        study.restore(stored)
        upgrade.upgrade(study, self.state, stored, Storage.at(self.sync.out))
        started = [trial for trial in study.trials if trial.key in stored]
        for trial in started:
            trial.take(stored[trial.key])
        return started

    def _start(self, new: Round) -> None:
        for trial in new.stopped:
            if not trial.ended:
                trial.ended = trial.stopped_early = True
                # One that is past its rung was taken up by a later round, of an earlier launch.
                if not (new.stopped_keep_weights or trial.epochs > trial.pause_at):
                    trial.checkpoint = ""
                self.save(trial)
                self._delete_beaten_models(trial)
        for trial, goal in new.goals.items():
            trial.pause_at = goal
        self._with_weights.update(trial for trial in new.goals if trial.checkpoint)
        due = list(filter(new.needs, new.goals))
        if due and self._obstacle:
            raise InputError(self._obstacle, self.state.storage.uri)
        for trial in due:
            if new.anew:
                messages.print(f"{self.study.label(trial)} is trained again: its model is gone")
                trial.start_anew()
            elif self._reuse.take_results(trial):
                self._take_over(trial, new)
        due = list(filter(new.needs, due))
        for trial in due:
            trial.reopen()
        # Those with weights go first, so that the last rung's and this one's never add up.
        self.waiting.extend(sorted(due, key=lambda t: (not t.checkpoint, not t.started)))
        self._awaited += due
        self._waits = new.awaited
        if new.goals:
            self._holding = new.holding

    def _take_over(self, trial: Trial, new: Round) -> None:
        """Record another study's results. Its stop stands only where this scheduler agrees."""
        self.state.save(trial)
        if trial.ended:
            self._delete_beaten_models(trial)
        stops = self._catch_up(trial)
        if trial.status is Status.STOPPED and not (new.revives or stops):
            trial.reopen()
            self.save(trial)

    def _catch_up(self, trial: Trial) -> bool:
        """Show the study and MLflow a trial's stored epochs. Return whether one stops it."""
        verdicts = [self.study.stops(trial, epoch) for epoch in range(1, trial.epochs + 1)]
        self.sync.update(trial)
        return any(verdicts)

    def _fail(self, trial: Trial, cause: str, details: str, *, crashed: bool = False) -> None:
        if self._failed_kept >= _FAILED_KEPT and trial.trained:
            trial.checkpoint = trial.files = ""
        self._failed_kept += bool(trial.checkpoint)
        trial.started, trial.spec = (
            trial.started or time.time(),
            trial.spec or self.study.spec(trial),
        )
        trial.failure, trial.details, trial.ended = cause, redacted(details), True
        self.save(trial)
        messages.print(f"{self.study.label(trial)} failed: {cause}")
        self._delete_beaten_models(trial)
        # A fault of the trial's own says nothing of a table's other systems, or of a sweep's
        # other points once any has trained.
        if crashed or (self.study.sweep_spec and not any(t.history for t in self.study.trials)):
            self._failures.add(trial, "crashed" if crashed else cause, self.waiting)
            if self._failures.conclusive:
                raise InputError(
                    f"{len(self._failures.failed)} trials in a row failed for one cause, so the"
                    f" rest were not tried. Once it is mended, run the same command: {cause}"
                )

    def _delete_beaten_models(self, ended: Trial) -> None:
        for trial in self.study.models_to_delete(ended):
            if trial.files:
                trial.files = ""
                self.save(trial)


def _record(trial: Trial, epoch: Stored) -> None:
    """Enter an epoch in a trial's history, with the files that were stored after it."""
    history, trial.reached = list(trial.history), epoch.number
    if epoch.number > len(history):
        history.append({"time": time.time(), "metrics": epoch.metrics, "device": epoch.device})
        trial.unsaved += 1
    else:
        history[epoch.number - 1] = history[epoch.number - 1] | {"again": epoch.metrics}
    trial.history = tuple(history[: epoch.number] if epoch.last else history)
    if epoch.checkpoint or epoch.last:
        trial.checkpoint, trial.unsaved = epoch.checkpoint, trial.epochs - epoch.number
    if epoch.files or epoch.dev_counts:
        trial.files, trial.dev_counts = epoch.files or trial.files, epoch.dev_counts
