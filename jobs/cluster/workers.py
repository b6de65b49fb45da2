"""Runs jobs on several workers through Ray Train, each as if it were a function call."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread, Timer
from typing import Any, TypeVar

from datamodules.errors import InputError
from jobs.cluster import capacity, connection
from jobs.cluster.devices import require_any_visible_gpu
from jobs.cluster.job_files import JobFiles
from jobs.events import Epoch, Event, Report

Result = TypeVar("Result")
Work = Callable[[Report], Result]

_MESSAGES, _RECEIPTS = "messages", "receipts"  # each worker's jobs are queued under its rank
_IDLE_SECONDS = 10
_ABORT_SECONDS = 10


@dataclass(frozen=True)
class _Outcome:
    result: Any = None
    error: BaseException | None = None


def run(
    work: Work[Result], workers: int, report: Report, paths: Iterable[str | Path] = ()
) -> Result:
    """Run `work` on that many workers, and return the first one's result.

    A single worker is this process, with no Ray at all. `paths` are copied to other nodes.
    """
    if workers == 1:
        require_any_visible_gpu()
        return work(report)
    with connection.connected():
        return run_distributed(work, capacity.share(workers), report, JobFiles.pack(paths))


def run_distributed(
    work: Work[Result], share: capacity.TrialResources, report: Report, job_files: JobFiles
) -> Result:
    """Run `work` in a new group. Return the first worker's result, or raise any worker's error."""
    group = WorkerGroup(share)
    try:
        result = group.run(work, report, job_files)
    except BaseException:
        group.abort()
        raise
    group.close()
    return result


class WorkerGroup:
    """One run of Ray Train, whose workers take one job after another until one of them fails.

    Close or abort it before Ray is shut down: Ray ends a process in which a thread still uses it.
    """

    def __init__(self, share: capacity.TrialResources) -> None:
        import ray

        here = {"ray.io/node-id": connection.this_node()}
        self._queues: Any = ray.remote(num_cpus=0, label_selector=here)(_Queues).remote()
        self._share = share
        self._supervisor = Thread(target=self._supervise, daemon=True)
        self._supervisor.start()

    @property
    def alive(self) -> bool:
        return self._supervisor.is_alive()

    def run(self, work: Work[Result], report: Report, job_files: JobFiles) -> Result:
        """Run one job on every worker, passing their events to `report`."""
        import ray

        stored_work = ray.put(work)  # it may hold the corpus
        self._tell_workers((stored_work, job_files))
        message: Any
        while not isinstance(message := ray.get(self._queues.get.remote(_MESSAGES)), _Outcome):
            try:
                report(message)
            except BaseException:  # as when Tune stops a trial
                self._queues.put.remote(_RECEIPTS, False)
                self._tell_workers(None)
                raise
            if isinstance(message, Epoch):
                self._queues.put.remote(_RECEIPTS, True)
        if message.error:
            self._supervisor.join()
            raise message.error
        result: Result = message.result
        return result

    def close(self) -> None:
        """End the workers, and wait until they have freed their cores and GPUs."""
        self._tell_workers(None)
        self._supervisor.join()

    def abort(self) -> None:
        """Make the workers fail at their next event. The wait is short: none may have started."""
        import ray

        ray.kill(self._queues)
        self._supervisor.join(_ABORT_SECONDS)

    def _tell_workers(self, job: Any) -> None:
        for rank in range(self._share.workers):
            self._queues.put.remote(rank, job)

    def _supervise(self) -> None:
        try:
            from ray.train import RunConfig

            from jobs.cluster.torch_trainer import ClusterTrainer

            with TemporaryDirectory(prefix="corefgrid-") as storage:
                queues, config = self._queues, RunConfig(storage_path=storage)
                ClusterTrainer(lambda: _serve(queues), self._share, config).fit()
        except BaseException as error:
            self._queues.put.remote(_MESSAGES, _Outcome(error=_first_cause(error)))


class KeptWorkers:
    """Keeps a group for this process's next job, which is spared the workers' start.

    An idle group is closed, as another process may be waiting for its cores or GPUs.
    """

    def __init__(self) -> None:
        self._idle: WorkerGroup | None = None
        self._lock = Lock()
        self._timer = Timer(_IDLE_SECONDS, self.close)

    def run(
        self,
        work: Work[Result],
        share: capacity.TrialResources,
        report: Report,
        job_files: JobFiles,
    ) -> Result:
        self._timer.cancel()
        group = self._take() or WorkerGroup(share)
        result = group.run(work, report, job_files)
        self._idle = group
        self._timer = Timer(_IDLE_SECONDS, self.close)
        self._timer.daemon = True
        self._timer.start()
        return result

    def close(self) -> None:
        """Close the idle group, and wait for it even if another thread began to close it."""
        with self._lock:
            if self._idle:
                self._idle.close()
            self._idle = None

    def _take(self) -> WorkerGroup | None:
        with self._lock:
            group, self._idle = self._idle, None
        return group if group and group.alive else None


class _Queues:
    """Named queues in one actor. Each of Ray's own queues would be a process."""

    def __init__(self) -> None:
        self.queues: defaultdict[Any, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)

    async def put(self, name: Any, item: Any) -> None:
        self.queues[name].put_nowait(item)

    async def get(self, name: Any) -> Any:
        return await self.queues[name].get()


def _serve(queues: Any) -> None:
    """Run the jobs in this worker's queue until it holds None."""
    import ray

    def send(event: Event) -> None:
        ray.get(queues.put.remote(_MESSAGES, event))
        # A trial that is stopped here must not save a later epoch.
        if isinstance(event, Epoch) and not ray.get(queues.get.remote(_RECEIPTS)):
            raise InterruptedError("the job was stopped")

    rank = ray.train.get_context().get_world_rank()
    while job := ray.get(queues.get.remote(rank)):
        stored_work, job_files = job
        job_files.unpack()
        result = ray.get(stored_work)(send)
        if rank == 0:
            ray.get(queues.put.remote(_MESSAGES, _Outcome(result)))


def _first_cause(error: BaseException) -> BaseException:
    """Return the worker's error that Ray Train wrapped. An InputError is preferred to others."""
    from ray.exceptions import RayTaskError

    failures = list(getattr(error, "worker_failures", {}).values()) or [error]
    if isinstance(at_start := getattr(error, "controller_failure", None), RayTaskError):
        failures = [at_start.cause]
    return next((cause for cause in failures if isinstance(cause, InputError)), failures[0])
