"""What a cluster has, or can grow to, and how jobs divide it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from datamodules.errors import InputError
from jobs.cluster.ray_internals import node_groups

BOOTSTRAP = "ray_bootstrap_config.yaml"  # `ray up` leaves it in the head's home folder
_CPU_WORKER_BYTES = 6e9  # about what training at base size takes
_UNLIMITED_NODES = 1000

Node = Mapping[str, float]


@dataclass(frozen=True)
class TrialResources:
    """What one job takes from the cluster, and how many such jobs fit at once."""

    workers: int
    cpus: int
    gpus: float
    concurrent: int
    one_node: bool = False
    """Whether a job's workers must all be on one node."""
    avoided: tuple[str, ...] = ()
    """The ids of the nodes that it must not run on."""

    @property
    def selector(self) -> dict[str, str]:
        """Ray's label selector for the nodes that it may run on."""
        return {"ray.io/node-id": f"!in({','.join(self.avoided)})"} if self.avoided else {}

    @property
    def per_worker(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus}


def divide(
    nodes: Sequence[Node], workers: int, jobs: int, per_gpu: int | None = None, usual: int = 1
) -> TrialResources:
    """Divide the nodes among jobs: a GPU a worker, or without GPUs an equal part of the cores.

    Room is counted node by node, as one worker cannot use the cores of two nodes.
    Without `per_gpu`, up to `usual` jobs of one worker share a GPU where there are too few.
    """
    cores = [int(node.get("CPU", 0)) for node in nodes]
    gpus = [int(node.get("GPU", 0)) for node in nodes]
    if per_gpu is None:
        per_gpu = min(usual, math.ceil(jobs / sum(gpus))) if any(gpus) and workers == 1 else 1
    if per_gpu > 1 and workers > 1:
        raise InputError("--trials-per-gpu needs --workers 1: NCCL cannot share a GPU")
    if per_gpu > 1 and not any(gpus):
        raise InputError("--trials-per-gpu needs a GPU, and the cluster has none")
    room, unit = cores, "core"
    if any(gpus):
        room = [min(c, g * per_gpu) for c, g in zip(cores, gpus, strict=True)]
        unit = "GPU" if sum(room) >= sum(gpus) else "GPU and a core"
    places = sum(room)
    if workers > places:
        raise InputError(f"{workers} workers need a {unit} each, and there are {places}")
    share = TrialResources(workers, cpus=1, gpus=0, concurrent=min(jobs, places // workers))
    if any(gpus):
        # Gradients cross a network slowly, and an autoscaler would choose its smallest nodes.
        if workers > 1 and (whole := sum(count // workers for count in room)):
            share = replace(share, concurrent=min(jobs, whole), one_node=True)
        return replace(share, gpus=10_000 // per_gpu / 10_000)  # Ray counts in ten-thousandths
    if all("memory" in node for node in nodes):
        fitting = int(sum(node["memory"] for node in nodes) / _CPU_WORKER_BYTES / workers)
        share = replace(share, concurrent=min(share.concurrent, max(fitting, 1)))
    wanted = share.concurrent * workers
    sizes = range(1, min(filter(None, cores)) + 1)
    return replace(share, cpus=max(n for n in sizes if sum(c // n for c in cores) >= wanted))


def share(
    workers: int, jobs: int = 1, per_gpu: int | None = None, usual: int = 1
) -> TrialResources:
    """Divide the cluster at its largest possible size, as an autoscaler grows only on demand."""
    largest = max(live_nodes(), possible_nodes(), key=_size)
    return divide(largest, workers, jobs, per_gpu, usual)


def live_nodes() -> list[Node]:
    """Return the resources of each running node."""
    import ray

    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def possible_nodes() -> list[Node]:
    """Return the nodes that an autoscaler may start. One of unknown size has no resources."""
    if groups := node_groups():
        return [
            resources
            for resources, most in groups
            for _ in range(_UNLIMITED_NODES if most < 0 else min(most, 10**4))
        ]
    return launcher_nodes(Path.home() / BOOTSTRAP)


def launcher_nodes(path: Path) -> list[Node]:
    """Return the nodes that a cluster file allows, as `ray up` does not tell Ray of them."""
    config = yaml.safe_load(path.read_text()) if path.is_file() else None
    if not (config and (kinds := config.get("available_node_types"))):
        return []
    most = config.get("max_workers", _UNLIMITED_NODES)
    workers = [
        kind.get("resources") or {}
        for kind in kinds.values()
        for _ in range(kind.get("max_workers", most))
    ]
    workers.sort(key=lambda node: _size([node]), reverse=True)
    return [kinds[config["head_node_type"]].get("resources") or {}, *workers[:most]]


def _size(nodes: Sequence[Node]) -> tuple[float, ...]:
    return tuple(sum(node.get(name, 0) for node in nodes) for name in ("GPU", "CPU"))
