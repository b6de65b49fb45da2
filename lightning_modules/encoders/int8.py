"""Rescales an encoder's linear layers, with the same results, so that 8 bits lose little."""

from typing import Any

import torch
from torch import Tensor, nn

# The columns that hold outliers are much the same in any text.
_SAMPLE = (
    'When Dr. Okafor reached the station on 3 May, her brother was not there. "I told him to wait'
    ' by the clock," she said to the porter, who shook his head. The two of them searched the'
    " platforms, the ticket office and a small café that the company had opened in 1998; it was"
    " empty. Prices had risen by 12%, according to the report, and its authors blamed the council."
    " Did you know that? We didn't. At last a boy (nobody knew his name) brought them a letter."
)


class Rescaled(nn.Module):
    """A linear layer whose input is rescaled for quantisation.

    One scale for a whole input rounds most of it to zero, as a few columns and rows are huge. So
    the weights take over half of each column's size, as in SmoothQuant (Xiao et al.), and each row
    is divided by its largest value.
    """

    columns: Tensor

    def __init__(self, linear: nn.Linear, sizes: Tensor) -> None:
        super().__init__()
        weights = linear.weight.abs().amax(0).clamp(min=1e-6)
        self.register_buffer("columns", (weights / sizes.clamp(min=sizes.median() + 1e-6)).sqrt())
        self.linear, self.bias = linear, linear.bias
        linear.weight = nn.Parameter(linear.weight / self.columns)
        linear.register_parameter("bias", None)

    @property
    def weight(self) -> Any:
        """The inner layer's weight, whose type T5 checks."""
        return self.linear.weight

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs * self.columns
        rows = inputs.abs().amax(-1, keepdim=True).clamp(min=1e-12)  # a padded row may be 0
        outputs = self.linear(inputs / rows) * rows
        return outputs if self.bias is None else outputs + self.bias


@torch.no_grad()
def rescale(network: nn.Module, tokenizer: Any, max_length: int) -> None:
    """Wrap each linear layer that the network calls in `Rescaled`, in place."""
    sizes: dict[nn.Module, Tensor] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        sizes[layer] = inputs[0].abs().flatten(0, -2).amax(0)

    layers = {name: part for name, part in network.named_modules() if type(part) is nn.Linear}
    hooks = [layer.register_forward_pre_hook(record) for layer in layers.values()]
    sample = tokenizer(_SAMPLE, truncation=True, max_length=max_length, return_tensors="pt")
    network(input_ids=sample["input_ids"])
    for hook in hooks:
        hook.remove()
    for name, layer in layers.items():
        if layer in sizes:
            network.set_submodule(name, Rescaled(layer, sizes[layer]))
