"""The baselines of Webster et al. (2018). Each picks A or B, never neither."""

import random
from collections.abc import Sequence

import torch

from datamodules.corpus import Corpus
from datamodules.gap import Features
from datamodules.gap_example import GapAnswer, GapExample, Label, Span
from datamodules.syntax import Parse, model_version, parse
from lightning_modules.gap.settings import HeuristicSettings
from lightning_modules.gap.system import Assets, GapSystem

_ROLES = {"nsubj": "subject", "nsubjpass": "subject", "dobj": "object"}
# Each heuristic backs off to the next on a tie.
_BACKOFF = ("parallelism", "syntactic-distance", "token-distance")


def costs(example: GapExample, words: Parse, candidate: Span) -> tuple[int, int, int]:
    """How poorly a candidate fits by parallelism, by syntactic distance and by token distance."""
    pronoun, head = words.head_of(example.pronoun), words.head_of(candidate)
    role = _ROLES.get(words.dependencies[pronoun])
    parallel = role is not None and role == _ROLES.get(words.dependencies[head])
    gap = min(abs(word - pronoun) for word in words.words_in(candidate))
    return int(not parallel), words.tree_distance(pronoun, head), gap


def choose(heuristic: str, examples: Sequence[GapExample], seed: int = 0) -> list[Label]:
    if heuristic == "random":
        draws = (random.Random(f"{seed}/{example.spans}/{example.text}") for example in examples)
        return [draw.choice([Label.A, Label.B]) for draw in draws]
    first = _BACKOFF.index(heuristic)
    labels = []
    for example, words in zip(examples, parse([e.text for e in examples]), strict=True):
        a, b = (costs(example, words, span)[first:] for span in (example.a, example.b))
        labels.append(Label.A if a <= b else Label.B)
    return labels


class Heuristic(GapSystem):
    parallel = False

    def __init__(self, settings: HeuristicSettings, assets: Assets) -> None:
        super().__init__(settings, assets)
        self.automatic_optimization = False

    @classmethod
    def check(cls, settings: HeuristicSettings) -> None:
        if settings.heuristic != "random":
            model_version()

    @classmethod
    def gather_assets(cls, settings: HeuristicSettings, corpus: Corpus[GapExample]) -> Assets:
        return {}

    def features(self, examples: Sequence[GapExample]) -> list[Features]:
        return [{} for _ in examples]

    def training_step(self, inputs: Features, batch_index: int) -> torch.Tensor:
        return torch.zeros(())  # there is nothing to learn

    def configure_optimizers(self) -> None:
        return None

    def resolve(self, examples: Sequence[GapExample], inputs: Features) -> list[GapAnswer]:
        labels = choose(self.settings.heuristic, examples, self.settings.seed)
        return [GapAnswer.choosing(label) for label in labels]
