"""Times a recipe where a trial of it would run, with a trial's cores or GPU."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.cluster.capacity import TrialResources
from jobs.cluster.devices import UnfitNode, confine
from jobs.cluster.job_files import JobFiles
from jobs.cluster.ray_internals import is_dead_worker
from jobs.cluster.storage import Storage
from jobs.cluster.workers import run_distributed
from jobs.runners.memory import is_out_of_memory, memory_advice
from jobs.runners.timing import Timing, timed
from jobs.systems import Recipe


def probe(
    recipe: Recipe, corpus: Corpus[Any], share: TrialResources, files: JobFiles, storage: str | None
) -> Timing | str:
    """Return a recipe's timing in a new worker, or why a trial of it would fail."""
    import ray
    from ray.exceptions import RayActorError, WorkerCrashedError

    work = partial(
        _on_worker, recipe, corpus, share, files, Storage.at(storage) if storage else None
    )
    try:
        if share.workers > 1:
            return run_distributed(work, share, lambda _: None, files)
        alone = ray.remote(num_cpus=share.cpus, num_gpus=share.gpus, max_calls=1, max_retries=0)
        task: Any = alone(_on_worker)
        timing: Timing = ray.get(task.remote(*work.args, None))
        return timing
    except Exception as error:
        cause = getattr(error, "cause", None) or error
        if is_out_of_memory(f"{type(cause).__name__}: {cause}"):
            return memory_advice(recipe.settings)
        if isinstance(cause, WorkerCrashedError | RayActorError) or is_dead_worker(cause):
            return "its worker died, perhaps for lack of memory"
        if isinstance(cause, UnfitNode) or not isinstance(cause, InputError):
            raise cause from None
        return str(cause)


def _on_worker(
    recipe: Recipe,
    corpus: Corpus[Any],
    share: TrialResources,
    files: JobFiles,
    storage: Storage | None,
    _: object,
) -> Timing:
    files.unpack()
    began = time.monotonic()
    confine(share)
    recipe.system.resolver_class  # noqa: B018 - imports it
    imports = time.monotonic() - began
    return replace(timed(recipe, corpus, share.workers, storage), imports=imports)
