"""The workers' side: one attempt at a trial, from its last checkpoint."""

import gc
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray import tune

from datamodules.corpus import Corpus
from datamodules.errors import InputError, listed
from jobs.cluster.capacity import TrialResources
from jobs.cluster.connection import this_node
from jobs.cluster.devices import UnfitNode, confine
from jobs.cluster.job_files import JobFiles
from jobs.cluster.storage import Storage, scratch
from jobs.cluster.workers import KeptWorkers
from jobs.events import Event, Report
from jobs.runners.code_digest import code_digests
from jobs.runners.memory import gpu_is_taken, is_out_of_memory
from jobs.runners.spec import changed_files
from jobs.systems import Recipe
from jobs.trials.saving import Saving
from jobs.trials.unfit_nodes import NodeFault, is_of_the_node
from jobs.trials.uploads import Stored, uploading

CHECKPOINT = "last.ckpt"
_PAUSE = 5  # seconds after a node's fault, which may pass. Meanwhile it takes no other trial
_GPU_IS_FULL = "another program has filled its GPU"
_workers = KeptWorkers()


@dataclass(frozen=True)
class Attempt:
    """All that a worker needs to train a trial."""

    recipe: Recipe
    corpus: str
    """The key of its corpus among those that the driver sent."""
    code: Mapping[str, str]
    """The digests of the training code, as the driver records them."""
    header: Storage
    files: Storage
    checkpoint: str
    share: TrialResources
    saving: Saving
    pause_at: int = 0
    """The epoch after which the driver will end it. 0 for none."""


def attempt(config: Mapping[str, Attempt], corpora: Mapping[str, Any], job_files: JobFiles) -> None:
    """Run one attempt, as Tune's trainable. A report waits until the driver has recorded it."""
    job, paused = config["attempt"], []

    def report(event: Event) -> None:
        if isinstance(event, Stored) and event.number == job.pause_at:
            paused.append(event)  # Tune ends this thread at that report, so the workers end first
        elif isinstance(event, Stored):
            tune.report({"event": event})

    # How long Tune lets a stopped trial clear up before it gives this process to the next one.
    os.environ.setdefault("TUNE_FUNCTION_THREAD_TIMEOUT_S", "120")
    work = partial(_train, job, corpora[job.corpus])
    if job.share.workers == 1:
        job_files.unpack()
        work(report)
    else:
        _workers.run(work, job.share, report, job_files)
    for event in paused:
        tune.report({"event": event})


def _train(job: Attempt, stored_corpus: "ray.ObjectRef[Corpus[Any]]", report: Report) -> None:
    gc.collect()  # the last trial in this process may still hold its model
    node, node_id = ray.util.get_node_ip_address(), this_node()

    def fault(cause: str) -> NodeFault:
        time.sleep(_PAUSE)
        return NodeFault(node_id, node, cause)

    try:
        confine(job.share)
    except UnfitNode as error:
        if "out of memory" not in str(error):
            raise
        raise fault(_GPU_IS_FULL) from error
    from jobs.runners.loops import fit

    if files := changed_files(job.code, code_digests(job.recipe)):
        raise UnfitNode(
            f"on the node {node}, these files are not as they were when this launch began:"
            f" {listed(files)}. Give every node the same code, and run the command again"
        )
    if job.header.read() is None:  # on a node that joined after the driver's own check
        raise UnfitNode(f"the node {node} does not see this file: use --storage", job.header.uri)

    with scratch() as folder:
        best, state, resumed = folder / "best", folder / "checkpoint", None
        if job.checkpoint:
            try:
                (job.files / job.checkpoint).download(state)
            except InputError as error:
                record = f"records/{job.files.name}.json"
                raise InputError(f"{error}. Delete {record} to train the trial anew") from None
            # So that `state` holds a checkpoint only when there is a new one to upload.
            resumed = state.rename(folder / "resumed") / CHECKPOINT
        job.saving.start()
        corpus = ray.get(stored_corpus)
        options: dict[str, Any] = {"pause_at": job.pause_at, "is_due": job.saving.is_due}
        try:
            with uploading(best, state, job.files, report, node_id) as store:
                fit(job.recipe, corpus, best, store, state / CHECKPOINT, resumed, **options)
        except Exception as error:
            if is_out_of_memory(repr(error.__cause__)) and gpu_is_taken(job.share.gpus):
                raise fault(_GPU_IS_FULL) from error
            if is_of_the_node(error):
                raise fault(str(error)) from error
            raise
