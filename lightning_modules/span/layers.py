"""Small parts that span and antecedent scoring share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

DISTANCE_BUCKETS = 10


class Scorer(nn.Module):
    """A ReLU network with one output, whose first layer a caller may apply piece by piece."""

    def __init__(self, input_size: int, hidden_size: int, depth: int, dropout: float) -> None:
        super().__init__()
        self.first = nn.Linear(input_size, hidden_size)
        layers: list[nn.Module] = []
        for size in [hidden_size] * (depth - 1) + [1]:
            layers += [nn.ReLU(inplace=True), nn.Dropout(dropout), nn.Linear(hidden_size, size)]
        self.rest = nn.Sequential(*layers)

    @property
    def last_bias(self) -> Tensor:
        return self.rest[-1].get_parameter("bias")

    def forward(self, inputs: Tensor) -> Tensor:
        return self.finish(self.first(inputs))

    def finish(self, hidden: Tensor) -> Tensor:
        """Return the scores, [...], of the first layer's output, [..., hidden], in place."""
        return self.rest(hidden).squeeze(-1).float()


def distance_buckets(distances: Tensor) -> Tensor:
    """Return each distance's bucket: 0, 1, 2, 3, 4, 5-7, 8-15, 16-31, 32-63, 64 and more."""
    return torch.bucketize(distances, distances.new_tensor([0, 1, 2, 3, 4, 7, 15, 31, 63]))


def words_inside(starts: Tensor, ends: Tensor, max_width: int) -> tuple[Tensor, Tensor]:
    """Return each span's words, the last repeated, and where it is so: both [spans, width].

    Only a given mention can be wider than `max_width`.
    """
    width = max(max_width, int((ends - starts).max()) + 1)
    inside = starts[:, None] + torch.arange(width, device=starts.device)
    return inside.minimum(ends[:, None]), inside > ends[:, None]


def weighted_rows(table: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Return sum(weights * table[rows]) over the second axis, without building [n, k, size]."""
    return functional.embedding_bag(
        rows, table, per_sample_weights=weights.to(table.dtype), mode="sum"
    )


def initialise(module: nn.Module) -> None:
    """Apply BERT's initialisation, which Joshi et al. give their head too."""
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.trunc_normal_(module.weight, std=0.02, a=-0.04, b=0.04)
    if isinstance(module, nn.Linear):
        nn.init.zeros_(module.bias)


def initialise_glorot(module: nn.Module) -> None:
    """Apply TensorFlow's default initialisation, which Lee et al. keep."""
    if isinstance(module, nn.Linear | nn.Embedding | nn.Conv1d):
        nn.init.xavier_uniform_(module.weight)
    if isinstance(module, nn.Linear | nn.Conv1d) and module.bias is not None:
        nn.init.zeros_(module.bias)
