"""Scores by the rules that a corpus put on its documents, and the mean over several corpora."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from datamodules.chains import without_singletons
from datamodules.document import Document
from datamodules.language.trees import with_heads
from lightning_modules.metrics.chains import ChainScores, nested, score_document


@dataclass(frozen=True)
class MixScores:
    """The scores of several corpora, and their plain mean, which CRAC ranks systems by."""

    corpora: Mapping[str, ChainScores]

    def flat(self) -> dict[str, float]:
        each = [scores.flat() for scores in self.corpora.values()]
        means = {name: fmean(scores[name] for scores in each) for name in each[0]}
        return means | {f"{name}/conll": scores.conll for name, scores in self.corpora.items()}

    def as_json(self) -> dict[str, Any]:
        each = {name: scores.as_json() for name, scores in self.corpora.items()}
        return nested(self.flat()) | {"corpora": each}


def as_answer(key: Document, prediction: Document) -> Document:
    """A model's prediction with the singleton convention of the key's corpus, and its heads."""
    if not key.scoring.has_singletons:
        prediction = without_singletons(prediction)
    return prediction if key.scoring.match == "exact" else with_heads(prediction, key)


def score_prediction(key: Document, prediction: Document) -> ChainScores:
    rule = key.scoring
    return score_document(key, as_answer(key, prediction), rule.counts_singletons, rule.match)


def score_mix(keys: Sequence[Document], predictions: Sequence[Document]) -> MixScores:
    totals: dict[str, ChainScores] = defaultdict(ChainScores)
    for key, prediction in zip(keys, predictions, strict=True):
        totals[key.scoring.mix[key.scoring.member]] += score_prediction(key, prediction)
    return MixScores(dict(totals))
