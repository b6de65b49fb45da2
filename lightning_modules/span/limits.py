"""How a span model's limits fit a corpus's mentions. Nothing heavy is imported."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate

from datamodules.document import Document

_RATIO_RECALL, _WIDTH_RECALL = 0.99, 0.98  # the last few wide mentions cost many candidates
_RATIOS = [twentieths / 20 for twentieths in range(1, 21)]
_WIDTHS = range(5, 101, 5)


def span_budget(ratio: float, words: int) -> int:
    """How many spans are kept. The epsilon undoes binary rounding: 0.35 * 180 is just under 63."""
    return max(int(ratio * words + 1e-9), 1)


def recall_limit(documents: Sequence[Document], max_width: float, ratio: float | None) -> float:
    """The share of the mentions that are candidates and, with a `ratio`, have room to be kept."""
    allowed = total = 0
    for document in documents:
        candidates = sum(width <= max_width for width in _widths(document))
        allowed += min(candidates, span_budget(ratio, len(document.words))) if ratio else candidates
        total += sum(map(len, document.chains))
    return allowed / total if total else 1.0


def fitting_ratio(documents: Sequence[Document], least: float) -> float:
    """The lowest ratio from `least` up that has room for nearly all the mentions."""
    wanted = _RATIO_RECALL * recall_limit(documents, math.inf, None)
    ratios = [least, *(ratio for ratio in _RATIOS if ratio > least)]
    return next((r for r in ratios if recall_limit(documents, math.inf, r) >= wanted), ratios[-1])


def fitting_width(documents: Sequence[Document], least: int) -> int:
    """The lowest width from `least` up that nearly all the mentions are within."""
    wanted = _WIDTH_RECALL * recall_limit(documents, math.inf, None)
    widths = [least, *(width for width in _WIDTHS if width > least)]
    return next((w for w in widths if recall_limit(documents, w, None) >= wanted), widths[-1])


def mention_log_odds(documents: Sequence[Document], max_width: int) -> float:
    """Of a candidate's being a mention. One is added to each side, so that it is finite."""
    mentions = sum(width <= max_width for document in documents for width in _widths(document))
    candidates = sum(
        min(room, max_width)
        for document in documents
        for sentence in document.sentences
        for room in range(1, len(sentence) + 1)
    )
    return math.log((mentions + 1) / (max(candidates - mentions, 0) + 1))


def _widths(document: Document) -> Iterator[int]:
    """Of the mentions inside one sentence: no other can be a candidate."""
    starts = set(accumulate(map(len, document.sentences)))
    for chain in document.spans:
        for start, end in chain:
            if starts.isdisjoint(range(start + 1, end + 1)):
                yield end - start + 1
