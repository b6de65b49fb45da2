"""The baselines. Each picks A or B, never neither, and learns nothing."""

import random
from collections.abc import Sequence

from datamodules.batching.gap import Features
from datamodules.gap_example import GapAnswer, GapExample, Label
from datamodules.language.syntax import model_version
from lightning_modules.gap.inputs import parses
from lightning_modules.gap.rules import pick
from lightning_modules.gap.settings import HeuristicSettings
from lightning_modules.gap.system import WholeBatchSystem


class Heuristic(WholeBatchSystem):
    """A system that answers by one fixed rule, or at random."""

    settings: HeuristicSettings

    @classmethod
    def check(cls, settings: HeuristicSettings) -> None:
        if settings.heuristic != "random":
            model_version()

    def features(self, examples: Sequence[GapExample]) -> list[Features]:
        return [{} for _ in examples]

    def loss(self, inputs: Features, batch_index: int) -> None:
        return None

    def resolve(self, examples: Sequence[GapExample], inputs: Features) -> list[GapAnswer]:
        rule, seed = self.settings.heuristic, self.settings.seed
        if rule == "random":
            draws = (random.Random(f"{seed}/{e.spans}/{e.text}") for e in examples)
            labels = [draw.choice([Label.A, Label.B]) for draw in draws]
        else:
            labels = [pick(rule, *pair) for pair in zip(examples, parses(examples), strict=True)]
        return list(map(GapAnswer.choosing, labels))
