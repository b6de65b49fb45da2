"""Ray Train for torch, with workers that find each other privately.

Train's own `TorchTrainer` would also import torch in the two processes that only supervise.
"""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import ray
from ray.train import RunConfig
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.config import ScalingConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from jobs.cluster.capacity import TrialResources
from jobs.cluster.devices import require_gpu
from jobs.cluster.ray_internals import WithoutExtras, set_torch_variables

# The others wait in a collective while the first worker waits for storage. Train itself notices
# a worker that has died, so this limit only ends a group that hangs.
_COLLECTIVE_TIMEOUT = timedelta(hours=6)

_servers: list[Any] = []


class _Backend(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see the node's other workers' GPUs

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        """Form the process group. Train's own store would listen on every interface."""
        worker_group.execute(_prepare, backend_config.backend)
        address = worker_group.execute_single(0, _serve_store)
        worker_group.execute(_join_group, backend_config.backend, *address)


@dataclass
class _Config(BackendConfig):
    backend: str

    @property
    def backend_cls(self) -> type:
        return _Backend

    @property
    def train_func_context(self) -> Any:
        return _on_own_device


class ClusterTrainer(WithoutExtras, DataParallelTrainer):
    """Runs `work` on each worker of a torch process group."""

    def __init__(
        self, work: Callable[[], None], share: TrialResources, run_config: RunConfig
    ) -> None:
        scaling = ScalingConfig(
            num_workers=share.workers,
            use_gpu=bool(share.gpus),
            resources_per_worker=share.per_worker,
            placement_strategy="STRICT_PACK" if share.one_node else "PACK",
            label_selector=share.selector or None,
        )
        config = _Config("nccl" if share.gpus else "gloo")
        super().__init__(work, backend_config=config, scaling_config=scaling, run_config=run_config)


@contextmanager
def _on_own_device() -> Iterator[None]:
    from ray.train.torch import TorchConfig

    with TorchConfig().train_func_context():
        yield


def _prepare(backend: str) -> None:
    from ray.train.torch import get_device

    if backend == "nccl":
        require_gpu(get_device().index or 0)
    set_torch_variables()
    # Gloo goes by the host's name, which Debian and Ubuntu resolve to loopback.
    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(entry.address == own for entry in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)


def _serve_store() -> tuple[str, int]:
    """Start torch's store at this node's address alone, which in a private Ray is loopback."""
    from torch import distributed

    host = ray.util.get_node_ip_address()
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, 0), family=family)
    port = listener.getsockname()[1]
    _servers.append(
        distributed.TCPStore(host, port, is_master=True, master_listen_fd=listener.detach())
    )
    return host, port


def _join_group(backend: str, host: str, port: int) -> None:
    from torch import distributed

    context = ray.train.get_context()
    distributed.init_process_group(
        backend,
        store=distributed.TCPStore(host, port, timeout=_COLLECTIVE_TIMEOUT),
        rank=context.get_world_rank(),
        world_size=context.get_world_size(),
        timeout=_COLLECTIVE_TIMEOUT,
    )
