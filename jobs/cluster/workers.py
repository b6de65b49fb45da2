"""Runs one job on several workers through Ray Train, as if it were a function call."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, TypeVar

from datamodules.errors import InputError
from jobs.cluster import capacity, connection
from jobs.cluster.job_files import JobFiles
from jobs.events import Epoch, Event, Report

Result = TypeVar("Result")
Work = Callable[[Report], Result]


@dataclass(frozen=True)
class _Outcome:
    result: Any = None
    error: BaseException | None = None


def run(
    work: Work[Result], workers: int, report: Report, paths: Iterable[str | Path] = ()
) -> Result:
    """One worker is this process, with no Ray at all. `paths` are copied to other nodes."""
    if workers == 1:
        return work(report)
    with connection.connected():
        return run_distributed(work, capacity.share(workers), report, JobFiles.pack(paths))


def run_distributed(
    work: Work[Result], share: capacity.Share, report: Report, job_files: JobFiles
) -> Result:
    """The first worker's events and result come back here, and so does any worker's error."""
    import ray
    from ray.train import RunConfig
    from ray.util.queue import Queue

    from jobs.cluster.torch_trainer import ClusterTrainer

    here = {"num_cpus": 0, "label_selector": {"ray.io/node-id": connection.this_node()}}
    messages, receipts = (Queue(actor_options=here) for _ in range(2))
    stored_work = ray.put(work)  # it holds the corpus

    def send(event: Event) -> None:
        messages.put(event)
        if isinstance(event, Epoch):
            receipts.get()  # a trial that is stopped here must not save a later epoch

    def on_worker() -> None:
        job_files.unpack()
        result = ray.get(stored_work)(send)
        if ray.train.get_context().get_world_rank() == 0:
            messages.put(_Outcome(result))

    def supervise() -> None:
        try:
            with TemporaryDirectory(prefix="corefgrid-") as storage:
                ClusterTrainer(on_worker, share, RunConfig(storage_path=storage)).fit()
        except BaseException as error:
            messages.put(_Outcome(error=_first_cause(error)))

    supervisor = Thread(target=supervise, daemon=True)
    supervisor.start()
    while not isinstance(message := messages.get(), _Outcome):
        report(message)
        if isinstance(message, Epoch):
            receipts.put(True)
    supervisor.join()
    if message.error:
        raise message.error
    result: Result = message.result
    return result


def _first_cause(error: BaseException) -> BaseException:
    """A worker's own error, in place of Ray Train's wrapper, and bad input before its echoes."""
    from ray.exceptions import RayTaskError

    failures = list(getattr(error, "worker_failures", {}).values()) or [error]
    if isinstance(at_start := getattr(error, "controller_failure", None), RayTaskError):
        failures = [at_start.cause]
    return next((cause for cause in failures if isinstance(cause, InputError)), failures[0])
