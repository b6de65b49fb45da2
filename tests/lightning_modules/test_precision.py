import pytest
import torch

from lightning_modules.precision import for_prediction, for_training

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
