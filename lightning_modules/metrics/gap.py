"""GAP's official F1 and bias, and Kaggle's log loss, from counts that add up over examples."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from datamodules.gap_example import GapAnswer, GapExample, Label
from lightning_modules.metrics.arithmetic import only_if, ratio

GENDERS = ("feminine", "masculine")
OUTCOMES = ("tp", "fp", "fn", "tn")
COUNTS = (*map("_".join, product(GENDERS, OUTCOMES)), "examples", "weighed", "loss")
CLIP = 1e-15


@dataclass(frozen=True)
class Decisions:
    tp: float
    fp: float
    fn: float
    tn: float

    @property
    def precision(self) -> float:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> float:
        return ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> float:
        return ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)


@dataclass(frozen=True)
class GapScores:
    """GAP's decisions, overall and by the pronoun's gender, and the log loss."""

    overall: Decisions
    feminine: Decisions
    masculine: Decisions
    log_loss: float | None
    """Kaggle's log loss, or None unless every example has probabilities."""

    @property
    def bias(self) -> float | None:
        """Feminine F1 over masculine F1; None if either is zero."""
        defined = self.feminine.tp * self.masculine.tp != 0
        return only_if(defined, ratio(self.feminine.f1, self.masculine.f1))

    def as_json(self) -> dict[str, float | None]:
        return {
            "f1": self.overall.f1,
            "feminine_f1": self.feminine.f1,
            "masculine_f1": self.masculine.f1,
            "bias": self.bias,
            "log_loss": self.log_loss,
        }

    def flat(self) -> dict[str, float]:
        """The scores that are defined, under their names in a run."""
        defined = {name: value for name, value in self.as_json().items() if value is not None}
        return {"gap_f1": defined.pop("f1"), **defined}


def gap_counts(examples: Sequence[GapExample], answers: Sequence[GapAnswer]) -> dict[str, float]:
    decisions: Counter[str] = Counter()
    losses = []
    for example, answer in zip(examples, answers, strict=True):
        if example.label is None:
            continue
        gender = "feminine" if example.feminine else "masculine"
        for candidate, decision in ((Label.A, answer.a), (Label.B, answer.b)):
            decisions[f"{gender}_{_outcome(example.label == candidate, decision)}"] += 1
        decisions["examples"] += 1
        if answer.probabilities:
            losses.append(-math.log(min(max(answer.probabilities[example.label], CLIP), 1 - CLIP)))
    counts: dict[str, float] = {name: decisions[name] for name in COUNTS}
    return counts | {"weighed": len(losses), "loss": math.fsum(losses)}


def gap_scores(counts: Mapping[str, float]) -> GapScores:
    def decisions(*genders: str) -> Decisions:
        return Decisions(*(sum(counts[f"{g}_{outcome}"] for g in genders) for outcome in OUTCOMES))

    complete = (counts["weighed"] == counts["examples"]) & (counts["examples"] > 0)
    log_loss = only_if(complete, ratio(counts["loss"], counts["examples"]))
    return GapScores(decisions(*GENDERS), decisions("feminine"), decisions("masculine"), log_loss)


def score_gap(examples: Sequence[GapExample], answers: Sequence[GapAnswer]) -> GapScores:
    return gap_scores(gap_counts(examples, answers))


def _outcome(gold: bool, decision: bool | None) -> str:
    if decision is None:
        return "fn"  # the official rule, even where the gold label is FALSE
    if decision:
        return "tp" if gold else "fp"
    return "fn" if gold else "tn"
