import pytest
import torch

from lightning_modules.span.optimization import make_optimizer, make_schedule
from lightning_modules.span.settings import SpanSettings


def one_weight_each(**settings):
    encoder, head = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1, bias=False)
    weights = [encoder.weight, encoder.bias, head.weight]
    for weight in weights:
        weight.data.fill_(1)
        weight.grad = torch.full_like(weight, 2)
    return weights, make_optimizer(
        encoder.parameters(), head.parameters(), SpanSettings(**settings), fused=True
    )


@pytest.mark.parametrize("precision", ["32", "16-mixed"])
def test_the_encoder_has_decay_and_no_bias_correction_and_the_head_has_plain_adam(precision):
    weights, optimizer = one_weight_each(encoder_lr=0.1, task_lr=0.2, precision=precision)
    optimizer.step()
    uncorrected = (0.1 * 2) / ((0.001 * 4) ** 0.5 + 1e-6)
    expected = [1 - 0.1 * (uncorrected + 0.01), 1 - 0.1 * uncorrected, 1 - 0.2]
    assert [weight.item() for weight in weights] == pytest.approx(expected, abs=1e-5)


def test_only_the_encoder_warms_up():
    _, optimizer = one_weight_each(encoder_lr=1, task_lr=0.5)
    schedule, rates = make_schedule(optimizer, total_steps=5, warmup_ratio=0.4), []
    for _ in range(5):
        rates.append(schedule.get_last_lr())
        optimizer.step()
        schedule.step()
    matrices, biases, head = zip(*rates, strict=True)
    assert matrices == biases == pytest.approx((0, 0.5, 0.6, 0.4, 0.2))
    assert head == pytest.approx((0.5, 0.4, 0.3, 0.2, 0.1))
