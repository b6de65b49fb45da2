"""A corefgrid plugin: the span model with a focal loss on mentions (Lin et al., 2017)."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

import corefgrid


@dataclass(frozen=True, kw_only=True)
class FocalSettings(corefgrid.SpanSettings):
    focus: float = corefgrid.setting(2.0, least=0)
    """How little a span counts once it is scored rightly. At 0 the loss is the usual one."""


class FocalResolver(corefgrid.SpanResolver):
    settings: FocalSettings

    def mention_loss(self, scores: corefgrid.Scores, window: corefgrid.Window) -> Tensor:
        assert scores.candidates is not None, "this head has no table of candidates"
        real = scores.candidates.isfinite()
        gold = (corefgrid.gold_chains(scores, window.mentions)[real] > 0).float()
        each = binary_cross_entropy_with_logits(scores.candidates[real], gold, reduction="none")
        return ((1 - (-each.detach()).exp()) ** self.settings.focus * each).sum()


FOCAL = corefgrid.System(
    name="focal",
    settings=FocalSettings,
    resolver="focal_plugin:FocalResolver",
    task_name="chains",
    objective="conll",
)
SYSTEMS = [FOCAL]
PRESETS = {"focal-sample": corefgrid.derive_preset("small-sample", FOCAL)}
