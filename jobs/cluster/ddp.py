"""Lightning's data parallelism inside Ray Train's workers.

Ray's own classes derive from the package `lightning` wherever that is installed, and the Trainer of
`pytorch_lightning` then refuses them.
"""

import ray.train
import ray.train.torch
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy


class RayDDP(DDPStrategy):
    """DDP on the device that Ray gave this worker."""

    @property
    def root_device(self) -> torch.device:
        return ray.train.torch.get_device()

    @property
    def distributed_sampler_kwargs(self) -> dict[str, int]:
        return {"num_replicas": self.world_size, "rank": self.global_rank}


class RayEnvironment(LightningEnvironment):
    """Takes the workers' ranks from Ray, which has started them and formed their group."""

    def world_size(self) -> int:
        return ray.train.get_context().get_world_size()

    def global_rank(self) -> int:
        return ray.train.get_context().get_world_rank()

    def local_rank(self) -> int:
        return ray.train.get_context().get_local_rank()

    def node_rank(self) -> int:
        return ray.train.get_context().get_node_rank()

    def teardown(self) -> None:
        """Leave Ray's variables in place, for the worker's next job."""
