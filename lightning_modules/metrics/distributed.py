"""The chain metrics as a torchmetrics class, which sums their counts across workers."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import Metric

from datamodules.document import Document
from lightning_modules.metrics.chains import ChainScores, score_documents


class ChainMetric(Metric):
    full_state_update = False
    higher_is_better = True
    counts: Tensor

    def __init__(self, singletons: bool = True) -> None:
        super().__init__()
        self.singletons = singletons
        self.add_state("counts", _tensor(ChainScores()), dist_reduce_fx="sum")

    def update(self, keys: Sequence[Document], responses: Sequence[Document]) -> None:
        scores = score_documents(keys, responses, self.singletons)
        self.counts += _tensor(scores).to(self.counts.device)

    def compute(self) -> dict[str, Tensor]:
        scores = ChainScores.from_rows(self.counts.tolist()).flat()
        return {name: self.counts.new_tensor(score) for name, score in scores.items()}


def _tensor(scores: ChainScores) -> Tensor:
    # BLANC's pairs pass float32's exact range in a document of 6,000 mentions.
    return torch.tensor(scores.as_rows(), dtype=torch.float64)
