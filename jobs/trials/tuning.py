"""Runs a study's unfinished trials under Ray Tune. Each attempt is one of Tune's trials."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray import cloudpickle, tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from datamodules.errors import InputError
from jobs.cluster.capacity import TrialResources
from jobs.cluster.connection import environment
from jobs.cluster.job_files import JobFiles
from jobs.cluster.ray_internals import forget_trials, remove_dead_placement_groups
from jobs.cluster.storage import scratch
from jobs.console import progress_bar
from jobs.events import Epoch
from jobs.trials.attempt import Attempt, attempt
from jobs.trials.lease import CANCEL
from jobs.trials.monitor import Monitor
from jobs.trials.preflight import check_room
from jobs.trials.saving import Saving
from jobs.trials.state import HEADER
from jobs.trials.trial import Trial
from jobs.trials.trial_states import TrialStates

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # MLflow is the record
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or an interrupted sweep would look finished
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # our own records are the state
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # an autoscaler grows by what is pending
    "TUNE_FORCE_TRIAL_CLEANUP_S": "5",  # or stopping would wait for the epoch's end
    "RAY_AIR_NEW_OUTPUT": "0",  # that output prints even at verbose=0
}
_LOOK_AGAIN_SECONDS = 5


def run_attempts(
    states: TrialStates,
    monitor: Monitor,
    plan: Callable[[], TrialResources],
    job_files: JobFiles,
    deadline: float,
    checkpoint_seconds: float | None = None,
) -> None:
    """Train the waiting trials until none is left, or until `deadline` on the monotonic clock.

    `plan` is asked now and then, as nodes may join.
    """
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are reported from here
    driver, study = _Driver(states, monitor, plan, deadline, checkpoint_seconds), states.study
    corpora = {corpus.labels: corpus for corpus in map(study.corpus, study.trials)}
    blind = {  # a search never sees the test split
        key: ray.put(replace(corpus, splits={s: corpus.splits[s] for s in ("train", "dev")}))
        for key, corpus in corpora.items()
    }
    trainable = tune.with_parameters(attempt, corpora=blind, job_files=job_files)
    with environment(_TUNE_ENVIRONMENT), scratch() as folder, driver.bar:
        tune.Tuner(
            tune.with_resources(trainable, _placement),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(driver),
                scheduler=_Scheduler(driver),
                num_samples=-1,
                reuse_actors=True,  # saves each trial the imports
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="attempts",
                storage_path=str(folder),
                callbacks=[_Callback(driver)],
                stop=_Stopper(driver),
                verbose=0,
            ),
        ).fit()
    for trial in driver.attempts.values():  # Tune calls no hook for those that it stops at the end
        monitor.closed(trial)
    if driver.error:
        raise driver.error
    states.refill()  # or a launch that was stopped between two rounds would seem to be finished


def _placement(config: dict[str, Attempt]) -> tune.PlacementGroupFactory:
    """Return what an attempt takes from the cluster.

    With several workers it only supervises them. It then holds no core, and they are placed all at
    once or not at all, so no trial ever sits on a part of what another needs.
    """
    share = config["attempt"].share
    resources = share.per_worker if share.workers == 1 else {"CPU": 0.0, "memory": 1.0}
    return tune.PlacementGroupFactory([resources], bundle_label_selector=[share.selector])


class _Driver:
    """What Tune's four kinds of hook share."""

    def __init__(
        self,
        states: TrialStates,
        monitor: Monitor,
        plan: Callable[[], TrialResources],
        deadline: float,
        checkpoint_seconds: float | None,
    ) -> None:
        self.checkpoint_seconds, self.sized = checkpoint_seconds, False
        self.states, self.monitor, self.plan, self.deadline = states, monitor, plan, deadline
        self.share, self.planned = plan(), time.monotonic()
        self.attempts: dict[str, Trial] = {}
        self.error: InputError | None = None
        self.bar, total = progress_bar(), len(states.study.trials)
        done = sum(trial.ended for trial in states.study.trials)
        self.counter = self.bar.add_task("trials", total=total, completed=done)

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()  # Tune pickles its configuration, and nothing is ever restored from that

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Keep a hook's InputError, to end the launch with it and not with Tune's traceback."""
        try:
            yield
        except InputError as error:
            self.error = self.error or error

    def look_around(self) -> None:
        if time.monotonic() - self.planned > _LOOK_AGAIN_SECONDS:
            self.planned = time.monotonic()
            # An earlier study of this process may have left some too, and then no trial starts.
            if self.share.workers > 1 or not any(
                map(self.monitor.is_running, self.attempts.values())
            ):
                remove_dead_placement_groups()
            with suppress(InputError):  # too few nodes are left: attempts wait for their return
                now = self.plan()
                self.share = replace(self.share, concurrent=now.concurrent, one_node=now.one_node)

    def has_room(self) -> bool:
        return len(self.attempts) < self.share.concurrent

    def is_cancelled(self) -> bool:
        """Return whether a cancelled launch may end: every running trial has stored its epoch."""
        monitor = self.monitor
        running = any(map(monitor.is_running, self.attempts.values()))
        return monitor.cancelled_now or (monitor.cancelled and not running)

    def next_attempt(self, name: str) -> Attempt:
        study, state = self.states.study, self.states.state
        trial = self.attempts[name] = self.states.take()
        return Attempt(
            study.recipe(trial),
            study.corpus(trial).labels,
            study.spec(trial).code,
            state.storage / HEADER,
            state.files(trial),
            trial.checkpoint,
            replace(self.share, avoided=tuple(self.states.nodes.excluded)),
            Saving(
                state.storage / CANCEL,
                self.states.saved_epochs(trial),
                self.checkpoint_seconds,
                self.deadline - time.monotonic(),
            ),
            trial.pause_at,
        )

    def check_nodes(self) -> None:
        """End the launch if the nodes that are still used have no room for a trial."""
        if excluded := self.states.nodes.excluded:
            left = [
                n["Resources"] for n in ray.nodes() if n["Alive"] and n["NodeID"] not in excluded
            ]
            unit = "GPU" if self.share.gpus else "CPU"
            each = [node.get(unit, 0) for node in left]
            if (max(each, default=0) if self.share.one_node else sum(each)) < self.share.workers:
                raise self.states.nodes.refusal()

    def check_storage(self, epoch: Epoch) -> None:
        """Say what storage the study needs, once a worker has given the size of its weights."""
        if epoch.sizes and not self.sized:
            self.sized = True
            model, checkpoint = epoch.sizes
            needed = self.states.study.peak_storage(model, checkpoint, self.share.concurrent)
            check_room(self.states.state.storage, needed)

    def close(self, name: str) -> None:
        self.monitor.closed(trial := self.attempts.pop(name))
        self.bar.advance(self.counter, trial.ended)


class _Searcher(Searcher):
    def __init__(self, driver: _Driver) -> None:
        super().__init__()
        self.driver = driver

    def suggest(self, trial_id: str) -> Any:
        if not self.driver.has_room():
            return None
        with self.driver.guarded():
            self.driver.states.refill()
            if self.driver.states.waiting and not self.driver.monitor.cancelled:
                return {"attempt": self.driver.next_attempt(trial_id)}
        return None if self.driver.attempts else Searcher.FINISHED

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        return

    def save(self, checkpoint_path: str) -> None:
        return


class _Scheduler(FIFOScheduler):
    def __init__(self, driver: _Driver) -> None:
        super().__init__()
        self.driver = driver

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        attempts = self.driver.attempts
        forget_trials(tune_controller, lambda t: t.is_finished() and t.trial_id not in attempts)
        return super().choose_trial_to_run(tune_controller)


class _Stopper(tune.Stopper):
    """Records each epoch. Tune asks it first, so an epoch and its verdict are one write."""

    def __init__(self, driver: _Driver) -> None:
        self.driver = driver

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        trial, monitor = self.driver.attempts[trial_id], self.driver.monitor
        if (epoch := result["event"]).number > trial.reached:
            monitor.advanced(trial)
        with self.driver.guarded():
            self.driver.states.on_epoch(trial, epoch)
            self.driver.check_storage(epoch)
        return trial.stopped_early or trial.paused or (monitor.cancelled and bool(epoch.checkpoint))

    def stop_all(self) -> bool:
        driver = self.driver
        return bool(driver.error) or time.monotonic() > driver.deadline or driver.is_cancelled()


class _Callback(tune.Callback):
    def __init__(self, driver: _Driver) -> None:
        self.driver = driver

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        for trial in trials:
            if trial.status == "ERROR":  # Tune calls no hook when it fails to reuse an actor
                self.on_trial_error(iteration, trials, trial)
        self.driver.look_around()

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self.driver.monitor.began(own := self.driver.attempts[trial.trial_id])
        with self.driver.guarded():
            self.driver.states.on_start(own)

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self.driver.close(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        if trial.trial_id not in self.driver.attempts:
            return
        # From Tune's local files: `get_error` reads a copy that has not been made yet.
        details = Path(trial.error_file).read_text() if trial.error_file else ""
        error: BaseException = RuntimeError(details.partition("\n")[2] or "Tune lost its worker")
        if trial.pickled_error_file:
            error = cloudpickle.loads(Path(trial.pickled_error_file).read_bytes())
        cause = getattr(error, "cause", None) or error
        with self.driver.guarded():
            self.driver.states.on_error(self.driver.attempts[trial.trial_id], cause, details)
            self.driver.check_nodes()
        self.driver.close(trial.trial_id)
