"""Ray Train, with two amendments: how workers find each other, and who clears up after them."""

import os
import socket
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import psutil
import ray
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from torch import distributed

from jobs.cluster.capacity import Share
from jobs.cluster.devices import require_gpu
from jobs.cluster.ray_internals import WithoutCleaner, set_torch_variables

# The others wait in a collective while the first worker waits for storage. Train itself notices
# a worker that has died, so this limit only ends a group that hangs.
_COLLECTIVE_TIMEOUT = timedelta(hours=6)

_servers: list[distributed.TCPStore] = []


class _Backend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        """In place of Train's, whose store has no password and listens on every interface."""
        worker_group.execute(_prepare, backend_config.backend)
        address = worker_group.execute_single(0, _serve_store)
        worker_group.execute(_join_group, backend_config.backend, *address)


class _Config(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _Backend


class ClusterTrainer(WithoutCleaner, TorchTrainer):
    def __init__(self, work: Callable[[], None], share: Share, run_config: RunConfig) -> None:
        scaling = ScalingConfig(
            num_workers=share.workers,
            use_gpu=bool(share.gpus),
            resources_per_worker=share.per_worker,
            placement_strategy="STRICT_PACK" if share.one_node else "PACK",
        )
        config = _Config("nccl" if share.gpus else "gloo")
        super().__init__(work, torch_config=config, scaling_config=scaling, run_config=run_config)


def _prepare(backend: str) -> None:
    if backend == "nccl":
        require_gpu(get_device().index or 0)
    set_torch_variables()
    # Gloo goes by the host's name, which Debian and Ubuntu resolve to loopback.
    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(entry.address == own for entry in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)


def _serve_store() -> tuple[str, int]:
    """At this node's address alone, which for a private cluster is loopback."""
    host = ray.util.get_node_ip_address()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, 0), family=family)
    port = listener.getsockname()[1]
    _servers.append(
        distributed.TCPStore(host, port, is_master=True, master_listen_fd=listener.detach())
    )
    return host, port


def _join_group(backend: str, host: str, port: int) -> None:
    context = ray.train.get_context()
    distributed.init_process_group(
        backend,
        store=distributed.TCPStore(host, port, timeout=_COLLECTIVE_TIMEOUT),
        rank=context.get_world_rank(),
        world_size=context.get_world_size(),
        timeout=_COLLECTIVE_TIMEOUT,
    )
