"""Deals batches out to Ray's workers. Model, texts and results all travel through Ray."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from datamodules.errors import InputError
from datamodules.passage import Passage
from jobs import cluster
from jobs.predictor import Predictor
from jobs.resolving.parts import Job
from jobs.shipping import Parcel

Batch = list[Passage]
_RETRIES = 3  # of a worker that dies, and of the batch that it held


class Worker:
    def __init__(self, job: Job, parcel: Parcel | None) -> None:
        self.job, self.parcel = job, parcel
        self.predictor: Predictor | None = None

    def resolve(self, batch: Batch) -> Batch:
        if self.predictor is None:  # here, as an error in a constructor reaches Ray only as text
            model = replace(self.job.model, folder=self.parcel.unpack() if self.parcel else None)
            self.predictor = Predictor(model, self.job.windowing)
        return self.predictor.resolve_passages(batch)


def spread(job: Job, batches: Iterator[Batch], workers: int) -> Iterator[tuple[Batch, Batch]]:
    """Each batch with its results, as they finish. A worker holds one batch at a time."""
    if (first := next(batches, None)) is None:
        return
    with cluster.connected():
        import ray

        share = cluster.share(workers)
        kind: Any = ray.remote(
            num_cpus=share.cpus,
            num_gpus=share.gpus,
            max_restarts=_RETRIES,
            max_task_retries=_RETRIES,
        )(Worker)
        parcel = Parcel.pack(job.model.folder) if job.model.folder else None
        actors = [kind.remote(job, parcel) for _ in range(workers)]
        # An empty batch comes first, so that no real one waits for a worker that has no node yet.
        held: dict[Any, tuple[Any, Batch]] = {a.resolve.remote([]): (a, []) for a in actors}
        waiting = chain([first], batches)
        upcoming = next(waiting, None)
        while upcoming or any(batch for _, batch in held.values()):
            (done,), _ = ray.wait(list(held))
            actor, batch = held.pop(done)
            results = _results(done)
            if upcoming:
                held[actor.resolve.remote(upcoming)] = actor, upcoming
                upcoming = next(waiting, None)
            if batch:
                yield batch, results


def _results(reference: Any) -> Batch:
    import ray

    try:
        results: Batch = ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, InputError):
            raise error.cause from None
        raise
    return results
