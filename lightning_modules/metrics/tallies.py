"""Counts as arrays with a row a document or GAP example, and the scores of many totals at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from datamodules.document import Document, Match
from datamodules.gap_example import GapAnswer, GapExample
from lightning_modules.metrics.chains import ChainScores, score_document
from lightning_modules.metrics.gap import COUNTS, GapScores, gap_counts, gap_scores
from lightning_modules.metrics.mixes import score_prediction

Array = NDArray[np.float64]
CONLL_COUNTS = 12
"""How many of a chain tally's first columns the CoNLL score needs."""
_ALL_COUNTS = np.size(ChainScores().as_rows())


def chain_tally(
    keys: Sequence[Document],
    responses: Sequence[Document],
    singletons: bool = True,
    match: Match = "exact",
) -> Array:
    pairs = zip(keys, responses, strict=True)
    rows = [score_document(*pair, singletons, match).as_rows() for pair in pairs]
    return np.array(rows, float).reshape(len(keys), -1)  # [documents, counts]


def prediction_tally(
    keys: Sequence[Document], predictions: Sequence[Document], objective: str
) -> Array:
    """The counts that an objective needs. Each corpus of a mix has all of them, side by side."""
    members = np.unique([key.scoring.member for key in keys], return_inverse=True)[1]
    rows = [score_prediction(*pair).as_rows() for pair in zip(keys, predictions, strict=True)]
    width = CONLL_COUNTS if objective == "conll" and not members.any() else _ALL_COUNTS
    tally = np.zeros((len(keys), members.max() + 1, width))
    tally[np.arange(len(keys)), members] = np.reshape(rows, (len(keys), -1))[:, :width]
    return tally.reshape(len(keys), -1)  # [documents, corpora * counts]


def prediction_objective(totals: Array, name: str) -> Any:
    """The objective's value in each resample: [resamples].

    `totals` are sums of `prediction_tally`'s rows, [corpora * counts, resamples].
    """
    corpora = map(chain_totals, np.split(totals, max(len(totals) // _ALL_COUNTS, 1)))
    return np.mean([one.conll if name == "conll" else one.flat()[name] for one in corpora], axis=0)


def gap_tally(examples: Sequence[GapExample], answers: Sequence[GapAnswer]) -> Array:
    pairs = zip(examples, answers, strict=True)
    rows = (gap_counts([example], [answer]) for example, answer in pairs)
    return np.array([[row[name] for name in COUNTS] for row in rows], float)  # [examples, counts]


def chain_totals(totals: Array) -> ChainScores:
    """Turn [counts, resamples] into chain scores, each an array of [resamples]."""
    rows: Any = totals.reshape(-1, 4, totals.shape[1])
    return ChainScores.from_rows(rows)


def gap_totals(totals: Array) -> GapScores:
    """Turn [counts, resamples] into GAP scores, each an array of [resamples]."""
    return gap_scores(dict(zip(COUNTS, totals, strict=True)))


def chain_metrics(totals: Array) -> dict[str, Any]:
    return chain_totals(totals).flat()


def gap_metrics(totals: Array) -> dict[str, Any]:
    return gap_totals(totals).as_json()
