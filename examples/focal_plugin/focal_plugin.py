"""A corefgrid plugin: the span model with a focal loss on mentions (Lin et al., 2017)."""

from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

import corefgrid


@dataclass(frozen=True, kw_only=True)
class FocalSettings(corefgrid.SpanSettings):
    focus: float = corefgrid.setting(2.0, least=0)
    """How little a span counts once it is scored rightly. At 0 the loss is the usual one."""


class FocalResolver(corefgrid.SpanResolver):
    settings: FocalSettings

    def loss(self, window: Any, batch_index: int) -> Tensor:
        scores = self(window)
        chains = corefgrid.gold_chains(scores, window.mentions)
        real = scores.candidates.isfinite()
        is_mention = (chains[real] > 0).float()
        each = binary_cross_entropy_with_logits(
            scores.candidates[real], is_mention, reduction="none"
        )
        weights = (1 - (-each.detach()).exp()) ** self.settings.focus
        return corefgrid.coreference_loss(scores, chains) + (weights * each).sum()


FOCAL = corefgrid.System(
    name="focal",
    settings=FocalSettings,
    resolver="focal_plugin:FocalResolver",
    task_name="chains",
    objective="conll",
)
_SMALL = corefgrid.find_preset("small-sample")

SYSTEMS = [FOCAL]
PRESETS = {
    "focal-sample": replace(_SMALL, system=FOCAL, settings=FocalSettings(**_SMALL.settings.flat()))
}
