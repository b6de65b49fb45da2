"""The message for a job that ran out of memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from datamodules.errors import InputError
from lightning_modules.settings import Settings

_SIGNS = ("OutOfMemoryError", "MemoryError:", "can't allocate memory", "low on memory")


def is_out_of_memory(description: str) -> bool:
    """Whether an error is CUDA's, the allocator's, Python's or Ray's for a lack of memory."""
    return any(sign in description for sign in _SIGNS)


def memory_advice(settings: Settings) -> str:
    known = settings.flat()
    ways = ["run fewer trials at once", "set precision=bf16-mixed (16-mixed on a T4 or V100)"]
    if "gradient_checkpointing" in known:
        ways[-1] += " or gradient_checkpointing=true"
    if sizes := settings.named(memory="costs"):
        ways.append(f"lower one of {', '.join(sizes)}")
    return f"out of memory: {'; or '.join(ways)}"


@contextmanager
def advising_on_memory(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(f"{type(error).__name__}: {error}"):
            raise InputError(memory_advice(settings)) from error
        raise


def gpu_is_taken(share: float) -> bool:
    """Return whether other programs leave this process under half of its share of the GPU.

    Ray counts GPUs, and not their memory.
    """
    import torch

    if not share:
        return False
    free, total = torch.cuda.mem_get_info()
    return bool(free + torch.cuda.memory_reserved() < share * total / 2)
