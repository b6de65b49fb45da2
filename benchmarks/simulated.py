"""Made-up systems whose true scores are known, for measuring and testing the significance tests."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from datamodules.chains import in_order
from datamodules.document import Document
from datamodules.gap_example import GapAnswer, GapExample, Label
from lightning_modules.metrics.significance import Metrics
from lightning_modules.metrics.tallies import Array, chain_tally, gap_tally

GAP_HEADER = "ID\tText\tPronoun\tPronoun-offset\tA\tA-offset\tA-coref\tB\tB-offset\tB-coref\n"


@dataclass(frozen=True)
class Population:
    """The possible outputs of a weak and a strong system.

    On each unit a system gives one of its outputs, drawn at random.
    """

    weak: Array
    strong: Array
    """The tallies of its outputs: [units, outputs, counts], as in `weak`."""

    def draw(self, units: int, rng: np.random.Generator, *, equal: bool) -> tuple[Array, Array]:
        """Two systems' tallies on a new sample of units. Equal ones are both the weak system."""
        chosen = rng.integers(len(self.weak), size=units)
        first, second = (
            system[chosen, rng.integers(system.shape[1], size=units)]
            for system in (self.weak, self.weak if equal else self.strong)
        )
        return first, second

    def truths(self, metrics: Metrics) -> dict[str, tuple[float, float]]:
        """Each score of the weak and the strong system, on an infinite sample."""
        weak, strong = (metrics(s.sum(axis=(0, 1))[:, None]) for s in (self.weak, self.strong))
        return {name: (weak[name][0], strong[name][0]) for name in weak}


def systems(outputs: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw equal systems from one side of a `Population`: [systems, units, counts]."""
    units, choices, _ = outputs.shape
    return outputs[np.arange(units), rng.integers(choices, size=(count, units))]


def flawed(document: Document, errors: float, rng: random.Random) -> Document:
    """Drop about `errors` of the mentions, and move as many again to a random chain."""
    chains = defaultdict(list)
    for number, chain in enumerate(document.chains):
        for mention in chain:
            if (draw := rng.random()) > errors:
                moves = draw < 2 * errors
                chains[rng.randrange(len(document.chains)) if moves else number].append(mention)
    return replace(document, chains=in_order(chains.values()))


def chain_population(keys: Sequence[Document], errors: Sequence[float], outputs: int) -> Population:
    """Simulate a weak and a strong resolver, whose error rates are `errors`.

    Some documents are harder for both.
    """
    rng = random.Random(0)
    hardness = [rng.uniform(0.5, 1.5) for _ in keys]

    def output(share: float) -> Array:
        pairs = zip(keys, hardness, strict=True)
        return chain_tally(keys, [flawed(key, share * hard, rng) for key, hard in pairs])

    return Population(*(np.stack([output(e) for _ in range(outputs)], axis=1) for e in errors))


def gap_population(
    examples: Sequence[GapExample], skills: Sequence[float], outputs: int
) -> Population:
    """Simulate two GAP systems, each of which adds its skill to the right label's logit.

    Part of the noise is common to both.
    """
    rng = np.random.default_rng(0)
    right = np.array([[example.label == label for label in Label] for example in examples])
    common = rng.normal(size=right.shape)

    def output(skill: float) -> Array:
        weights = np.exp(skill * right + common + 0.7 * rng.normal(size=right.shape))
        return gap_tally(examples, list(map(GapAnswer.weighing, weights.tolist())))

    return Population(*(np.stack([output(s) for _ in range(outputs)], axis=1) for s in skills))
