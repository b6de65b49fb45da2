"""One launch of a study: it takes over the state, trains what is left, and scores on test."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files.cache import digest
from datamodules.files.storage import staged
from jobs.cluster import capacity, connection
from jobs.cluster.devices import UnfitNode, run_with_gpu
from jobs.cluster.job_files import JobFiles, model_paths
from jobs.cluster.ray_internals import remove_dead_placement_groups
from jobs.cluster.storage import Storage, scratch
from jobs.console import messages
from jobs.models import Model
from jobs.runners.dev_counts import packed_counts
from jobs.runners.evaluate import Evaluation
from jobs.runners.identity import stable_repr
from jobs.tracking.run import describe_error, is_server, open_experiment, store_uri
from jobs.trials.mlflow_sync import MlflowSync
from jobs.trials.monitor import Monitor
from jobs.trials.reported import REPORTED, reported
from jobs.trials.state import StudyState
from jobs.trials.study import Study, Trial

if TYPE_CHECKING:
    from jobs.trials.trial_states import TrialStates

Measure = Callable[[Storage, Corpus[Any], str], dict[str, float]]
"""From a trial's `files`, its corpus and the name of a measurement, to figures."""


@dataclass(frozen=True)
class LaunchOptions:
    """Where and how fast a study runs. None of it changes the results, so any launch may differ."""

    out: Path
    storage: str | None = None
    max_concurrent: int | None = None
    trials_per_gpu: int | None = None
    """None leaves it to the system."""
    max_hours: float | None = None
    launched: float = field(default_factory=time.monotonic)

    def check(self) -> None:
        """What can be refused before a corpus is read or Ray is started."""
        if self.storage:
            storage = Storage.at(self.storage)
            try:
                storage.probe().delete()
            except OSError as error:
                raise InputError(f"cannot use this storage: {error}", storage.uri) from None
        if is_server(store_uri(self.out)):
            open_experiment(self.out)


@dataclass(frozen=True)
class Launch:
    states: "TrialStates"
    share: capacity.TrialResources
    cancelled: bool = False

    @property
    def sync(self) -> MlflowSync:
        return self.states.sync

    def files(self, trial: Trial) -> Storage:
        """Where its best epoch's `model` and `predictions` are."""
        return self.states.state.files(trial) / trial.files

    def fetch(self, trial: Trial, folder: Path) -> None:
        """Put a trial's `model` and `predictions` in a local folder."""
        for name in ("model", "predictions"):
            with staged(folder / name) as draft:
                (self.files(trial) / name).download(draft)

    def test(self, trial: Trial, folder: Path) -> Evaluation:
        """Score the model that `fetch` put in `folder`, and record the scores."""
        import ray

        model, corpus = Model.open(folder / "model"), self.states.study.corpus(trial)
        if self.share.gpus:  # the driver may have none
            remote, job_files = (
                ray.remote(num_gpus=1)(run_with_gpu),
                JobFiles.pack(model_paths(model)),
            )
            try:
                asked = remote.remote(1, _resolve, model, corpus, job_files)
                predictions = ray.get(_first_done([asked]))
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
        else:
            predictions = _resolve(model, corpus, JobFiles())
        evaluation = Evaluation(model, "test", corpus.split("test"), predictions)
        with scratch() as own:
            task = model.recipe.system.task
            task.write(evaluation.examples, predictions, own / f"test{task.suffix}")
            (self.files(trial) / "predictions").upload(own)
        trial.test = evaluation.scores.flat()
        trial.test_counts = packed_counts(model.recipe.system, evaluation.examples, predictions)
        self.states.save(trial)
        return evaluation

    def test_all(self, trials: Sequence[Trial]) -> None:
        """Those that succeeded, and were not scored by an earlier launch."""
        for trial in trials:
            if not trial.succeeded or trial.test:
                continue
            try:
                if not trial.files:
                    raise InputError("its model was deleted while other points were ahead")
                with scratch() as folder:
                    self.fetch(trial, folder)
                    self.test(trial, folder)
            except UnfitNode:
                raise
            except Exception as error:  # the others' scores must not be lost with it
                trial.untested = describe_error(error)
                label = self.states.study.label(trial)
                messages.print(f"warning: {label} has no score on test: {trial.untested}")

    def measure(
        self, measure: Measure, jobs: Sequence[tuple[Trial, str]]
    ) -> list[dict[str, float] | BaseException]:
        """For each trial and name, `measure`'s figures or its error, side by side on the cluster.

        Figures are stored beside the model, so no later launch measures them again unless the
        test split's labels have changed: a corpus's fingerprint leaves out types and tags.
        """
        import ray

        corpora = [self.states.study.corpus(trial) for trial, _ in jobs]
        stored = [
            self.files(trial) / "measured" / f"{name}-{_test_digest(corpus)}.json"
            for (trial, name), corpus in zip(jobs, corpora, strict=True)
        ]
        results = [place.read() for place in stored]
        waiting = deque(at for at, figures in enumerate(results) if not isinstance(figures, dict))
        gpus = self.share.gpus
        remote = ray.remote(num_cpus=self.share.cpus, num_gpus=gpus)(run_with_gpu)
        running: dict[Any, int] = {}
        while waiting or running:
            while waiting and len(running) < self.share.concurrent * self.share.workers:
                trial, name = jobs[at := waiting.popleft()]
                running[remote.remote(gpus, measure, self.files(trial), corpora[at], name)] = at
            done = _first_done(list(running))
            at = running.pop(done)
            try:
                results[at] = ray.get(done)
            except ray.exceptions.RayError as error:
                results[at] = getattr(error, "cause", None) or error
                if isinstance(results[at], UnfitNode):
                    raise results[at] from None
            else:
                stored[at].write(results[at])
        return results

    def conclude(self) -> None:
        """Choose the parent run's status."""
        trials = self.states.study.trials
        failed = sum(bool(trial.failure) for trial in trials)
        status = "FAILED" if failed == len(trials) else "FINISHED"
        cause = f"{failed} of {len(trials)} trials failed" if failed else ""
        self.sync.verdict = status if all(trial.ended for trial in trials) else "KILLED", cause


@contextmanager
def launched(study: Study, options: LaunchOptions) -> Iterator[Launch]:
    """Train until every trial has ended or time is up. The block then uses the results."""
    deadline = options.launched + 3600 * (options.max_hours or math.inf)
    storage = Storage.at(options.storage or options.out) / study.name
    most = min(len(study.trials), options.max_concurrent or len(study.trials))
    usual = study.recipe(study.trials[0]).system.trials_per_gpu
    plan = partial(capacity.share, study.workers, most, options.trials_per_gpu, usual)
    with connection.connected():
        from jobs.trials.preflight import check_nodes, wait_for_machines
        from jobs.trials.trial_states import TrialStates
        from jobs.trials.tuning import run_attempts

        check_nodes(storage, options.out, chosen=options.storage is not None)
        share = wait_for_machines(plan)
        with (
            StudyState.open(storage) as state,
            Monitor(study, state).running() as monitor,
            MlflowSync.following(study, state, options.out) as sync,
        ):
            states = TrialStates(study, state, sync)
            states.resume()
            monitor.loaded = True
            try:
                if states.waiting:
                    messages.print(_describe(share, storage))
                    run_attempts(states, monitor, plan, JobFiles.pack(study.paths()), deadline)
            finally:
                states.halt()
            launch = Launch(states, share, monitor.cancelled)
            yield launch
            launch.conclude()
            if rows := reported(study):  # also beside the winner's model
                for folder in {storage, Storage.at(options.out) / study.name}:
                    (folder / REPORTED).write(rows)
            monitor.concluded = True


def _first_done(tasks: list[Any]) -> Any:
    """They may need what the last trials' workers had reserved."""
    import ray

    while not (done := ray.wait(tasks, timeout=1)[0]):
        remove_dead_placement_groups()
    return done[0]


def _test_digest(corpus: Corpus[Any]) -> str:
    return digest(stable_repr(corpus.split("test")))[:8]


def _describe(share: capacity.TrialResources, storage: Storage) -> str:
    each = f"{share.gpus:g} GPU" if share.gpus else f"{share.cpus} core" + "s" * (share.cpus > 1)
    return f"Up to {share.concurrent} at once, with {each} a worker. State: {storage.uri}"


def _resolve(model: Model, corpus: Corpus[Any], job_files: JobFiles) -> list[Any]:
    from jobs.runners.loops import resolve

    job_files.unpack()
    return resolve(model, corpus, "test", lambda event: None)
