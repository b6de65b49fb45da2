"""Every use of a private name of Ray's. Read this file first when upgrading Ray.

Two more places use public names in ways that Ray does not promise to keep: `torch_trainer.py`
replaces Train's backend, and the sweep's driver reads Tune's error files and calls its ASHA
scheduler without a controller.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any
from unittest.mock import patch


def on_loopback() -> AbstractContextManager[Any]:
    """Make `ray.init` bind to loopback. Ray reads its own variable for that only on import."""
    from ray._private import ray_constants

    return patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def notices_on_stderr() -> AbstractContextManager[Any]:
    """Send Ray's notices, as of a dead worker, to standard error. They would spoil `--json`."""
    from ray._private import worker

    show = worker.print_to_stdstream

    def show_as_error(data: dict[str, Any], ignore_prefix: bool) -> None:
        show(data | {"is_err": True}, ignore_prefix)

    return patch.object(worker, "print_to_stdstream", show_as_error)


def node_groups() -> list[tuple[Mapping[str, float], int]]:
    """Return the autoscaler's kinds of node: their resources, and how many it may start, or -1."""
    from ray._private.state import state

    groups = config.node_group_configs if (config := state.get_cluster_config()) else ()
    return [(dict(group.resources), group.max_count) for group in groups]


def set_torch_variables() -> None:
    """Set a Ray Train worker's rank and device in the variables that torch and Lightning read."""
    from ray.train.torch.config import _set_torch_distributed_env_vars

    _set_torch_distributed_env_vars()


def is_dead_worker(error: BaseException) -> bool:
    """Whether it is Ray Train's error for a worker whose process has ended."""
    from ray.train.v2._internal.exceptions import WorkerHealthCheckFailedError

    return isinstance(error, WorkerHealthCheckFailedError)


class WithoutExtras:
    """A mixin that keeps a trainer from starting four processes, which take seconds each.

    One distributes Ray Data's datasets, and one tells workers of a node's coming end. The cleaner,
    where there is no dashboard, neither cleans nor exits. `remove_dead_placement_groups` does
    its work. The fourth asks the autoscaler for each worker's resources apart from the others',
    so that small nodes start beside the one that the workers' placement group gets.
    """

    def _initialize_and_run_controller(self, **arguments: Any) -> Any:
        from ray.train.v2._internal.execution.scaling_policy import FixedScalingPolicy

        class WithoutRequests(FixedScalingPolicy):
            def after_controller_start(self, train_run_context: Any) -> None:
                pass

            def _maybe_send_resource_request(self) -> None:
                pass

        arguments["scaling_policy"] = WithoutRequests(arguments["scaling_policy"].scaling_config)
        return super()._initialize_and_run_controller(**arguments)  # type: ignore[misc]

    def _create_default_callbacks(self) -> list[Any]:
        os.environ.setdefault("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        extras = "PlacementGroupCleanerCallback", "DatasetsCallback"
        return [callback for callback in callbacks if type(callback).__name__ not in extras]


def forget_trials(scheduled: Any, ended: Callable[[Any], bool]) -> None:
    """Remove ended trials from Tune's controller, all but the latest, which it needs.

    Tune would keep every trial, and scan them all at each step.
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


def remove_dead_placement_groups() -> None:
    """Free what this job's dead actors had reserved. Ray would keep it until the job ends."""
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
