"""GAP's scores as a torchmetrics metric, which sums its counts over batches and workers."""

from collections.abc import Sequence

import torch
from torchmetrics import Metric

from datamodules.gap_example import GapAnswer, GapExample
from lightning_modules.metrics.gap import COUNTS, gap_counts, gap_scores


class GapMetric(Metric):
    full_state_update = False
    counts: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.add_state("counts", torch.zeros(len(COUNTS), dtype=torch.float64), "sum")

    def update(self, examples: Sequence[GapExample], answers: Sequence[GapAnswer]) -> None:
        counts = gap_counts(examples, answers)
        self.counts += self.counts.new_tensor([counts[name] for name in COUNTS])

    def compute(self) -> dict[str, torch.Tensor]:
        scores = gap_scores(dict(zip(COUNTS, self.counts.tolist(), strict=True)))
        return {name: self.counts.new_tensor(value) for name, value in scores.flat().items()}
