"""Every use of a private name of Ray's, so that an upgrade of Ray breaks one file at most."""

from collections.abc import Mapping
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


class WithoutCleaner:
    """For a trainer. Train's cleaner is a process on the head for each run, and where there is no
    dashboard it neither cleans nor exits. `free_abandoned_places` does its work.
    """

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        return [c for c in callbacks if type(c).__name__ != "PlacementGroupCleanerCallback"]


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
