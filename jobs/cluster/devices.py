"""Refuses a worker that holds a GPU and would use the CPU in its place."""

import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from datamodules.errors import InputError
from jobs.cluster.capacity import TrialResources

Result = TypeVar("Result")


class UnfitNode(InputError):
    """A node on which every trial would fail. It ends the whole launch."""


def require_gpu(index: int = 0) -> None:
    """Raise `UnfitNode` unless torch can use the GPU. Ray counts GPUs without asking torch."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # the error says the same
            # A kernel, as torch also calls a GPU available that it has no code for.
            torch.ones(1, device=torch.device("cuda", index)).add(1).item()
    except (AssertionError, RuntimeError) as error:  # the first, from a build without CUDA
        reason = str(error).partition("\n")[0].rstrip(". ")
        raise UnfitNode(
            f"{_this_node()} offers a GPU that torch {torch.__version__} cannot use: {reason}."
            " Check the driver, LD_LIBRARY_PATH and torch's build there: a V100, or a driver"
            " before 580, needs the build on PyTorch's cu126 index (set TORCH_INDEX to install it)."
            " For the CPU, start Ray or the command with CUDA_VISIBLE_DEVICES set to nothing"
        ) from None


def require_any_visible_gpu() -> None:
    """Refuse a GPU that torch was built to use but cannot, where it would take the CPU instead."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        visible = torch.cuda.device_count()  # it asks the driver, even one too old for this build
    if visible:
        require_gpu()


def _this_node() -> str:
    ray = sys.modules.get("ray")
    if ray and ray.is_initialized():
        return f"the node {ray.util.get_node_ip_address()}"
    return "this machine"


def confine(share: TrialResources) -> None:
    """Limit this worker to the GPU, or the part of one, that it reserved."""
    if not share.gpus:  # Ray shows every GPU to a process that reserved none
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import torch

    if share.gpus and share.workers == 1:  # several are checked before they form a group
        require_gpu()
    if 0 < share.gpus < 1:
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(share.gpus)  # a greedy trial fails alone


def run_with_gpu(gpus: float, work: Callable[..., Result], *arguments: Any) -> Result:
    """Call `work` in a Ray task, first checking the GPU if the task reserved one."""
    if gpus:
        require_gpu()
    return work(*arguments)
