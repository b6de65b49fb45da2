"""Whether a GPU may round 32-bit products to TF32."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def using_tf32(allowed: bool, device_type: str) -> Iterator[None]:
    """The switches hold for the whole process, which may be a user's, so they are put back."""
    if device_type != "cuda":
        yield
        return
    before = torch.get_float32_matmul_precision(), torch.backends.cudnn.allow_tf32
    torch.set_float32_matmul_precision("high" if allowed else "highest")
    torch.backends.cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before[0])
        torch.backends.cudnn.allow_tf32 = before[1]
