"""Which precision a processor runs a model in, and whether a GPU may round products to TF32."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

# In bf16 a CPU compiles a kernel for each shape of product, and two caches keep 1,024 each. Texts
# seldom repeat a shape, so those would only fill a gigabyte. They read these at their first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def for_training(precision: str, device_type: str) -> str:
    """Lightning's name for what the setting `precision` means on this device."""
    if precision != "auto":
        return precision
    return "bf16-mixed" if has_bf16(device_type) else "32"


def for_prediction(precision: str, device_type: str) -> str:
    """Lightning's name for the precision to predict in on this device.

    A model may come from another machine, and half precision is slow where it is emulated.
    """
    emulable = ("bf16-mixed", "16-mixed") if device_type == "cpu" else ("bf16-mixed",)
    return for_training("auto" if precision in emulable else precision, device_type)


def has_bf16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def fused_attention_is_slow(device_type: str) -> bool:
    """Whether the model runs in bf16 on a CPU without AMX.

    There torch's fused kernel is half as quick as plain products.
    """
    in_bf16 = device_type == "cpu" and torch.is_autocast_enabled("cpu") and has_bf16("cpu")
    return in_bf16 and not torch.cpu.get_capabilities().get("amx_bf16")


@contextmanager
def using_tf32(allowed: bool, device_type: str) -> Iterator[None]:
    """Allow or forbid TF32 on a GPU within the block.

    The switches hold for the whole process, which may be a user's, so they are put back. torch has
    an old and a new kind. Lightning reads the old, which raise an error unless the two agree.
    """
    if device_type != "cuda":
        yield
        return
    backends: Any = torch.backends
    cudnn = backends.cudnn
    # Parents come first and are cleared, so that each gives its own value and not an inherited one.
    switches = backends, cudnn, cudnn.conv, cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul
    new = []
    for switch in switches:
        new.append(switch.fp32_precision)
        switch.fp32_precision = "none"
    old = torch.get_float32_matmul_precision(), _old_cudnn_switch()
    torch.set_float32_matmul_precision("high" if allowed else "highest")
    cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(old[0])
        cudnn.allow_tf32 = old[1]
        for switch, value in zip(switches, new, strict=True):
            switch.fp32_precision = value


def _old_cudnn_switch() -> bool:
    """Return `cudnn.allow_tf32` while the new switches are cleared."""
    try:
        return bool(torch.backends.cudnn.allow_tf32)
    except RuntimeError:  # it is on, and so disagrees with them
        return True
