"""Every score of a response against a key, from counts that add up over documents."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields
from typing import Any, Self

from datamodules.chains import extent, without_repeats, without_singletons
from datamodules.document import Document, Match
from lightning_modules.metrics import counts
from lightning_modules.metrics.arithmetic import mean, ratio
from lightning_modules.metrics.counts import Counts, Overlap
from lightning_modules.metrics.matching import pair_mentions

METRICS = ("muc", "b_cubed", "ceaf_e", "ceaf_m", "blanc", "lea", "mentions")
MEASURES = ("precision", "recall", "f1")


@dataclass(frozen=True)
class ChainScores:
    """The counts of one document, or the sum of many. Each field has its function in `counts`."""

    muc: Counts = field(default_factory=Counts)
    b_cubed: Counts = field(default_factory=Counts)
    ceaf_e: Counts = field(default_factory=Counts)
    ceaf_m: Counts = field(default_factory=Counts)
    lea: Counts = field(default_factory=Counts)
    mentions: Counts = field(default_factory=Counts)
    links: Counts = field(default_factory=Counts)
    non_links: Counts = field(default_factory=Counts)
    singletons: Counts = field(default_factory=Counts)

    def __add__(self, other: "ChainScores") -> "ChainScores":
        return ChainScores(*(getattr(self, name) + getattr(other, name) for name in _FIELDS))

    def as_rows(self) -> list[tuple[float, ...]]:
        """Four numbers a field, for summing as an array."""
        return list(astuple(self))

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]]) -> Self:
        return cls(*(Counts(*row) for row in rows))

    @property
    def conll(self) -> float:
        return mean((self.muc.f1, self.b_cubed.f1, self.ceaf_e.f1))

    def measure(self, metric: str, measure: str) -> float:
        """One of `MEASURES` of one of `METRICS`."""
        if metric != "blanc":
            return getattr(getattr(self, metric), measure)
        # BLANC averages its two classes of pairs, leaving out one that the key does not have.
        classes = [(pairs.recall_denominator != 0, pairs) for pairs in (self.links, self.non_links)]
        total = sum(present * getattr(pairs, measure) for present, pairs in classes)
        return ratio(total, sum(present for present, _ in classes))

    def as_json(self) -> dict[str, Any]:
        return nested(self.flat())

    def flat(self) -> dict[str, float]:
        scores = {
            f"{name}_{part}": self.measure(name, part) for name in METRICS for part in MEASURES
        }
        return {"conll": self.conll, "singleton_recall": self.singletons.recall, **scores}


_FIELDS = [entry.name for entry in fields(ChainScores)]


def nested(flat: Mapping[str, float]) -> dict[str, Any]:
    """Reshape a run's flat scores as `--json` prints them."""
    scores = {name: {part: flat[f"{name}_{part}"] for part in MEASURES} for name in METRICS}
    return {**scores, "conll": flat["conll"], "singleton_recall": flat["singleton_recall"]}


def score_document(
    key: Document, response: Document, singletons: bool = True, match: Match = "exact"
) -> ChainScores:
    """Count every metric for one document.

    Without `singletons`, chains of one mention are taken out of both sides first.
    """
    key, response = scored_part(key, singletons), scored_part(response, singletons)
    if match == "exact" and not (key.empty_nodes or response.empty_nodes):
        overlap = Overlap.of(*([list(map(extent, c)) for c in d.chains] for d in (key, response)))
    else:
        paired = pair_mentions(key, response, match)
        overlap = Overlap.of(key.chains, [list(map(paired.get, c)) for c in response.chains])
    return ChainScores(*(getattr(counts, name)(overlap) for name in _FIELDS))


def score_documents(
    keys: Sequence[Document],
    responses: Sequence[Document],
    singletons: bool = True,
    match: Match = "exact",
) -> ChainScores:
    """The total for documents that are already paired, in order."""
    pairs = zip(keys, responses, strict=True)
    return sum((score_document(*pair, singletons, match) for pair in pairs), ChainScores())


def scored_part(document: Document, singletons: bool) -> Document:
    document = without_repeats(document)
    return document if singletons else without_singletons(document)
