"""How a span model's limits fit a corpus's mentions. Nothing heavy is imported."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from ctypes import c_float
from itertools import accumulate

from datamodules.document import Document

_RATIO_RECALL, _WIDTH_RECALL = 0.99, 0.98  # the last few wide mentions cost many candidates
_RATIOS = [twentieths / 20 for twentieths in range(1, 21)]
_WIDTHS = range(5, 101, 5)
_MOST_SPANS = 3900  # Joshi et al.'s limit, which coref-hoi keeps


def span_budget(ratio: float, words: int, rows: str = "words") -> int:
    """Return how many spans are kept, as counted by the tool that the setting `rows` names."""
    if rows == "words":
        spans = int(ratio * words + 1e-9)  # 0.35 * 180 is just under 63
    elif rows == "fastcoref":  # it multiplies in 32 bits
        spans = int(c_float(words * c_float(ratio).value).value)
    else:
        spans = min(int(words * ratio), _MOST_SPANS)
    return max(spans, 1)


def recall_limit(documents: Sequence[Document], max_width: float, ratio: float | None) -> float:
    """Return the share of mentions that are candidates and, with a `ratio`, can be kept."""
    allowed = total = 0
    for document in documents:
        candidates = sum(width <= max_width for width in _widths(document))
        allowed += min(candidates, span_budget(ratio, len(document.words))) if ratio else candidates
        total += sum(map(len, document.chains))
    return allowed / total if total else 1.0


def fitting_ratio(documents: Sequence[Document], least: float) -> float:
    """Return the lowest ratio from `least` up that has room for nearly all the mentions."""
    wanted = _RATIO_RECALL * recall_limit(documents, math.inf, None)
    ratios = [least, *(ratio for ratio in _RATIOS if ratio > least)]
    return next((r for r in ratios if recall_limit(documents, math.inf, r) >= wanted), ratios[-1])


def fitting_width(documents: Sequence[Document], least: int) -> int:
    """Return the lowest width from `least` up that nearly all the mentions are within."""
    wanted = _WIDTH_RECALL * recall_limit(documents, math.inf, None)
    widths = [least, *(width for width in _WIDTHS if width > least)]
    return next((w for w in widths if recall_limit(documents, w, None) >= wanted), widths[-1])


def mention_log_odds(documents: Sequence[Document], max_width: int) -> float:
    """Return the log-odds that a candidate is a mention, with one added to each count."""
    mentions = sum(width <= max_width for document in documents for width in _widths(document))
    lengths = Counter(len(sentence) for document in documents for sentence in document.sentences)
    candidates = sum(
        count * min(room, max_width)
        for length, count in lengths.items()
        for room in range(1, length + 1)
    )
    return math.log((mentions + 1) / (max(candidates - mentions, 0) + 1))


def _widths(document: Document) -> Iterator[int]:
    """Yield the widths of the mentions inside one sentence: no other can be a candidate."""
    starts = set(accumulate(map(len, document.sentences)))
    for chain in document.spans:
        for start, end in chain:
            if starts.isdisjoint(range(start + 1, end + 1)):
                yield end - start + 1
