"""Ray Train, with two amendments: how workers find each other, and who clears up after them."""

import os
from typing import Any

import psutil
import ray
from ray.train.torch import TorchConfig, TorchTrainer


class _Backend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:
        worker_group.execute(_use_rays_interface)
        super().on_start(worker_group, backend_config)


class _Config(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _Backend


class Gang(TorchTrainer):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, torch_config=_Config(), **options)

    def _create_default_callbacks(self) -> list[Any]:
        """Train's cleaner is a process on the head for each run, and where there is no dashboard
        it neither cleans nor exits. `cluster.free_abandoned_places` does its work.
        """
        callbacks = super()._create_default_callbacks()  # type: ignore[misc]
        return [c for c in callbacks if type(c).__name__ != "PlacementGroupCleanerCallback"]


def _use_rays_interface() -> None:
    """Gloo goes by the host's name, which Debian and Ubuntu resolve to loopback."""
    own = ray.util.get_node_ip_address()
    for name, addresses in psutil.net_if_addrs().items():
        if any(entry.address == own for entry in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", name)
