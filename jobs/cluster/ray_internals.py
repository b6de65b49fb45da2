"""Every use of a private name of Ray's, so that an upgrade of Ray breaks one file at most."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch


def on_loopback() -> AbstractContextManager[Any]:
    """For `ray.init`. Ray reads the variable for this once, as it is imported."""
    from ray._private import ray_constants

    return patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def node_groups() -> list[tuple[Mapping[str, float], int]]:
    """The autoscaler's kinds of node: their resources, and how many it may start, or -1."""
    from ray._private.state import state

    groups = config.node_group_configs if (config := state.get_cluster_config()) else ()
    return [(dict(group.resources), group.max_count) for group in groups]


def set_torch_variables() -> None:
    """On a worker of Ray Train: its rank and its device, as torch and Lightning read them."""
    from ray.train.torch.config import _set_torch_distributed_env_vars

    _set_torch_distributed_env_vars()


def is_dead_worker(error: BaseException) -> bool:
    """Whether it is Ray Train's error for a worker whose process has ended."""
    from ray.train.v2._internal.exceptions import WorkerHealthCheckFailedError

    return isinstance(error, WorkerHealthCheckFailedError)


class WithoutExtras:
    """For a trainer: it starts none of three processes that take seconds each.

    One distributes Ray Data's datasets, and one tells workers of a node's coming end. The cleaner,
    where there is no dashboard, neither cleans nor exits: `free_abandoned_places` does its work.
    """

    def _create_default_callbacks(self) -> list[Any]:
        os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        extras = "PlacementGroupCleanerCallback", "DatasetsCallback"
        return [callback for callback in callbacks if type(callback).__name__ not in extras]


def forget_trials(scheduled: Any, ended: Callable[[Any], bool]) -> None:
    """Tune keeps each trial for good, and scans them all at every step. It needs the latest.

    `scheduled` is the controller, as a scheduler is given it.
    """
    tune = scheduled._tune_controller
    for trial in list(filter(ended, tune._trials[:-1])):
        tune._trials.remove(trial)
        tune._trial_metadata.pop(trial.trial_id, None)
        for kept in (
            tune._stopped_trials,
            tune._failed_trials,
            tune._live_trials,
            tune._trials_to_cache,
            tune._resources_to_pending_trials[trial.placement_group_factory],
        ):
            kept.discard(trial)


def free_abandoned_places() -> None:
    """Give back what this job's dead actors had reserved. Ray keeps it until the job ends."""
    import ray
    from ray._private.state import state
    from ray.core.generated import gcs_pb2
    from ray.util.placement_group import PlacementGroup

    Group = gcs_pb2.PlacementGroupTableData  # type: ignore[attr-defined]
    job = bytes.fromhex(ray.get_runtime_context().get_job_id())
    for group in map(
        Group.FromString, state._connect_and_get_accessor().get_placement_group_table()
    ):
        by_actor = not ray.ActorID(group.creator_actor_id).is_nil()
        ours = group.creator_job_id == job and group.state != Group.REMOVED
        if ours and by_actor and group.creator_actor_dead:
            ray.util.remove_placement_group(
                PlacementGroup(ray.PlacementGroupID(group.placement_group_id))
            )
