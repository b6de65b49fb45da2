import os
import subprocess
import sys

import pytest
import torch

from lightning_modules.precision import for_prediction, for_training, has_bf16, using_tf32

HALF = "bf16-mixed"


@pytest.mark.parametrize(
    ("setting", "device", "native", "training", "prediction"),
    [
        ("auto", "cpu", True, HALF, HALF),
        ("auto", "cpu", False, "32", "32"),
        ("auto", "cuda", True, HALF, HALF),
        ("auto", "cuda", False, "32", "32"),
        ("32", "cpu", True, "32", "32"),
        (HALF, "cpu", False, HALF, "32"),
        ("16-mixed", "cpu", True, "16-mixed", HALF),
        ("16-mixed", "cuda", True, "16-mixed", "16-mixed"),
        ("16-mixed", "cuda", False, "16-mixed", "16-mixed"),
        (HALF, "cuda", True, HALF, HALF),
        (HALF, "cuda", False, HALF, "32"),
    ],
)
def test_the_processor_decides(setting, device, native, training, prediction, monkeypatch):
    capabilities = {**torch.cpu.get_capabilities(), "avx512_bf16": native}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    # An older GPU can emulate it.
    monkeypatch.setattr(
        torch.cuda, "is_bf16_supported", lambda including_emulation: native or including_emulation
    )
    assert (for_training(setting, device), for_prediction(setting, device)) == (
        training,
        prediction,
    )


def tf32_switches():
    """What each switch of either kind answers."""
    backends, answers = torch.backends, []
    cudnn, matmul = backends.cudnn, backends.cuda.matmul
    for old in (torch.get_float32_matmul_precision, lambda: cudnn.allow_tf32):
        try:
            answers.append(old())
        except RuntimeError:
            answers.append("raises")
    new = backends, cudnn, cudnn.conv, cudnn.rnn, matmul, backends.mkldnn.matmul
    return answers + [switch.fp32_precision for switch in new]


@pytest.mark.parametrize("allowed", [True, False])
@pytest.mark.parametrize(
    "users",
    [
        "pass",
        "torch.backends.fp32_precision = 'tf32'",
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
        "torch.backends.cudnn.conv.fp32_precision = 'ieee'",
        "torch.set_float32_matmul_precision('medium')",
        "torch.backends.cudnn.allow_tf32 = False",
    ],
)
def test_tf32_is_set_and_put_back_whichever_switches_the_user_set(users, allowed):
    untouched = tf32_switches()
    with using_tf32(False, "cuda"):  # it undoes the user's line
        exec(users)
        before = tf32_switches()
        with using_tf32(allowed, "cuda"):
            matmul, cudnn, *_ = tf32_switches()
            assert (matmul, cudnn) == ("high" if allowed else "highest", allowed)
            assert torch.backends.cuda.matmul.allow_tf32 == allowed
        assert tf32_switches() == before
    assert tf32_switches() == untouched


MANY_SHAPES = """
import resource, torch, lightning_modules.precision

weight = torch.ones(256, 256).bfloat16()
for rows in range(1100, 100, -1):
    torch.nn.functional.linear(torch.ones(rows, 256).bfloat16(), weight)
    if rows in (1000, 101):
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000)
"""


@pytest.mark.skipif(not has_bf16("cpu"), reason="needs a CPU with bf16 instructions")
def test_memory_does_not_grow_with_the_shapes_that_bf16_has_seen():
    fresh = {name: value for name, value in os.environ.items() if "CACHE_CAPACITY" not in name}
    printed = subprocess.check_output([sys.executable, "-c", MANY_SHAPES], env=fresh)
    early, late = map(int, printed.split())
    assert late - early < 30  # megabytes
