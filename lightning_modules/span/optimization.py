"""Joshi et al.'s two optimisers and schedules, as parameter groups of one fused AdamW."""

from collections.abc import Iterable, Set

import torch
from torch import nn
from torch.optim import AdamW
from torch.optim.lr_scheduler import LambdaLR

from lightning_modules.span.settings import SpanSettings

_LONG_AGO = 1e6  # a step count at which Adam's bias correction is exactly 1


def make_optimizer(
    encoder: Iterable[nn.Parameter],
    others: Iterable[nn.Parameter],
    settings: SpanSettings,
    fused: bool,
    idle: Set[nn.Parameter] = frozenset(),
) -> AdamW:
    """Return three groups: the encoder's matrices, its biases and norms (no decay), all else.

    The frozen weights in `idle` get no step, but keep the places that stored checkpoints give them.
    """
    trained = [weight for weight in encoder if weight.requires_grad or weight in idle]
    for_encoder = {"lr": settings.encoder_lr, "eps": 1e-6}
    optimizer = AdamW(
        [
            {"params": [w for w in trained if w.dim() > 1], **for_encoder},
            {"params": [w for w in trained if w.dim() <= 1], **for_encoder, "weight_decay": 0.0},
            {"params": list(others), "lr": settings.task_lr, "weight_decay": 0.0},
        ],
        weight_decay=settings.weight_decay,
        fused=fused,
    )
    # BERT's optimiser has no bias correction.
    for weight in trained:
        device = weight.device if fused else "cpu"
        optimizer.state[weight] = {
            "step": torch.tensor(_LONG_AGO, device=device),
            "exp_avg": torch.zeros_like(weight),
            "exp_avg_sq": torch.zeros_like(weight),
        }
    return optimizer


def make_schedule(optimizer: AdamW, total_steps: int, warmup_ratio: float) -> LambdaLR:
    """Return a schedule in which both rates fall linearly to zero, and the encoder's warms up."""
    warmup = int(total_steps * warmup_ratio)

    def task(step: int) -> float:
        return max(1 - step / total_steps, 0)

    def encoder(step: int) -> float:
        return step / warmup if step < warmup else task(step)

    return LambdaLR(optimizer, [encoder, encoder, task])
