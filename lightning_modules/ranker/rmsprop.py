"""RMSprop as Clark and Manning ran it."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.optim import Optimizer

_DECAY = 0.9


class RMSprop(Optimizer):
    """RMSprop with epsilon under the root, which damps small gradients far more than PyTorch's.

    A group's `l2` acts as `l2 * sum(weight ** 2)` in the loss would.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], lr: float, epsilon: float) -> None:
        super().__init__(groups, {"lr": lr, "epsilon": epsilon, "l2": 0.0})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                for weight in (weight for weight in group["params"] if weight.grad is not None):
                    gradient, state = weight.grad, self.state[weight]
                    if group["l2"]:
                        gradient = gradient.add(weight, alpha=2 * group["l2"])
                    if not state:
                        # It holds the mean square plus epsilon, so it never decays into the
                        # subnormal numbers, which are slow on a CPU.
                        state["floored"] = torch.full_like(weight, group["epsilon"])
                    floored = state["floored"].mul_(_DECAY).add_((1 - _DECAY) * group["epsilon"])
                    floored.addcmul_(gradient, gradient, value=1 - _DECAY)
                    weight.addcdiv_(gradient, floored.sqrt(), value=-group["lr"])
        return loss
