"""The loop of Lee et al.'s LSTM, whose forget gate is one minus its input gate.

`nn.LSTM` has neither that gate nor dropout on its state. Left to autograd, the loop would record
a dozen small operations a step and build a whole weight gradient at each. So its backward pass is
written out: only what depends on the next step stays in the loop.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable


class Recurrence(Function):
    """The LSTM's loop and its gradient, on [2 directions, words, ...] laid out by `Packing`."""

    @staticmethod
    def forward(
        ctx: Any,
        inputs: Tensor,  # [2, words, 3 * size]: projected words, for both gates and the candidate
        weight: Tensor,  # [2, size, 3 * size]
        initial: Tensor,  # [2 (state, cell), 2, 1, size]
        mask: Tensor,  # [2, sentences, size]: dropout on the state, the same at every step
        step_sizes: list[int],
    ) -> Tensor:
        size = weight.shape[1]
        state, cell = initial.expand(-1, -1, step_sizes[0], -1)
        steps = []
        for given in inputs.split(step_sizes, 1):
            if (count := given.shape[1]) < mask.shape[1]:
                state, cell, mask = state[:, :count], cell[:, :count], mask[:, :count]
            masked, old_cell = state * mask, cell
            gates = torch.baddbmm(given, masked, weight)
            in_gate, out_gate = gates[..., : 2 * size].sigmoid_().chunk(2, 2)
            cell = old_cell.lerp(gates[..., 2 * size :].tanh_(), in_gate)
            cell_tanh = cell.tanh()
            state = out_gate * cell_tanh
            steps.append((state, masked, old_cell, gates, cell_tanh, mask))
        outputs, *history = zip(*steps, strict=True)
        if any(ctx.needs_input_grad):
            *states, ctx.masks = history
            ctx.save_for_backward(weight, *(torch.cat(parts, 1) for parts in states))
            ctx.step_sizes = step_sizes
        return torch.cat(outputs, 1)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, to_outputs: Tensor) -> tuple[Tensor | None, ...]:
        weight, masked, old_cells, gates, cell_tanh = ctx.saved_tensors
        in_gate, out_gate, candidate = gates.chunk(3, 2)
        keep = 1 - in_gate
        state_by_cell = out_gate * (1 - cell_tanh.square())
        # Each gate's local derivative, which the loop scales by the gradient that reaches it.
        to_gates = torch.cat(
            [
                (candidate - old_cells) * in_gate * keep,
                cell_tanh * out_gate * (1 - out_gate),
                in_gate * (1 - candidate.square()),
            ],
            dim=2,
        )
        transposed = weight.mT.contiguous()
        # A sentence's row stays zero until the loop, going back, reaches its last word.
        to_initial = to_outputs.new_zeros(2, 2, ctx.step_sizes[0], weight.shape[1])
        parts = (t.split(ctx.step_sizes, 1) for t in (to_outputs, to_gates, state_by_cell, keep))
        for to_output, to_gate, by_cell, kept, mask in reversed(
            list(zip(*parts, ctx.masks, strict=True))
        ):
            later_state, later_cell = to_initial[:, :, : mask.shape[1]]
            to_state = to_output + later_state
            to_cell = torch.addcmul(later_cell, to_state, by_cell)
            to_gate.mul_(torch.cat([to_cell, to_state, to_cell], 2))
            torch.mul(torch.bmm(to_gate, transposed), mask, out=later_state)
            torch.mul(to_cell, kept, out=later_cell)
        return to_gates, masked.mT @ to_gates, to_initial.sum(2, keepdim=True), None, None
