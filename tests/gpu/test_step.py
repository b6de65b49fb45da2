"""The GPU's way of scoring mentions: the CPU's results, in few operations."""

import pytest
import torch

from benchmarks.steps import operations
from lightning_modules.span import mentions
from lightning_modules.span.coarse_to_fine import CoarseToFineHead
from tests.lightning_modules.span.random_heads import random_case, scores_and_gradients


def test_a_step_of_the_largest_preset_has_few_operations(gpu, monkeypatch):
    monkeypatch.setattr("benchmarks.random_model.DEVICE", "cuda")
    assert sum(operations("spanbert-large-ontonotes")) <= 2200


@pytest.mark.parametrize("starts", [7, 512])
def test_all_widths_together_score_as_one_at_a_time(starts, gpu, monkeypatch):
    monkeypatch.setattr(mentions, "_GPU_STARTS", starts)  # 7: spans reach over several runs
    for seed in range(0, 32, 3):
        (expected, expected_gradients), (found, gradients) = (
            scores_and_gradients(CoarseToFineHead.__call__, *random_case(seed, device))
            for device in ("cpu", "cuda")
        )
        assert found.spans == expected.spans
        close = {"atol": 1e-5, "rtol": 1e-5}
        torch.testing.assert_close(found.candidates.cpu(), expected.candidates, **close)
        for ours, theirs in zip(gradients, expected_gradients, strict=True):
            tolerance = 1e-4 * max(theirs.abs().max().item(), 1)
            torch.testing.assert_close(ours.cpu(), theirs, atol=tolerance, rtol=0)


def test_a_long_text_is_scored_in_bounded_groups(gpu):
    scorer, sizes = random_case(1, "cuda")[0].mentions, []
    scorer.scorer.rest.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    with torch.no_grad():
        scorer(torch.randn(20_000, 8, device="cuda"), torch.arange(20_000, 0, -1, device="cuda"))
    width = scorer.max_width
    assert sum(sizes) == 20_000 * width - width * (width - 1) // 2
    assert max(sizes) <= 512 * width
