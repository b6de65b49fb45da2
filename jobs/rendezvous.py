"""How the workers of one job find each other."""

import os
from typing import Any

import ray
from ray.train.torch import TorchConfig


class _Backend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        worker_group.execute(_use_rays_interface)
        super().on_start(worker_group, backend_config)


class Rendezvous(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _Backend


def _use_rays_interface() -> None:
    """Gloo goes by the host's name, which Debian and Ubuntu resolve to loopback."""
    import psutil  # Ray brings it

    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(entry.address == own for entry in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
