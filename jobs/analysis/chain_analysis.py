"""A response's errors against a key: by resolution class, by kind, and by slice of the corpus."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from rich.console import Group
from rich.table import Column, Table

from datamodules.chains import in_order
from datamodules.document import Document, Match, Span
from datamodules.errors import InputError
from datamodules.nodes import on_words
from jobs.analysis.classes import MEASURES, ClassScores, classify
from jobs.analysis.gap_slices import quartiles
from jobs.analysis.verdicts import ERRORS, Judged, Tally, Verdict, judge
from lightning_modules.metrics.chains import ChainScores, score_document, scored_part
from lightning_modules.metrics.matching import pair_mentions

NO_GENRE = "(none)"
DISTANCES = {"0": 0, "1": 1, "2": 2, "3-4": 4, "5-9": 9, "10+": float("inf")}
"""Each range of sentences, with its upper end."""
log = logging.getLogger("corefgrid")


@dataclass(frozen=True)
class Review:
    """One document's scores and judged mentions."""

    key: Document
    scores: ChainScores
    mentions: list[Judged]
    classes: dict[Span, str]

    @property
    def errors(self) -> Counter[Verdict]:
        return Counter(m.verdict for m in self.mentions if m.verdict != Verdict.right)


@dataclass(frozen=True)
class Analysis:
    """The error analysis of a response."""

    reviews: Sequence[Review]
    classified: bool = True
    """Whether mentions have classes.

    They lack them where spaCy's English model is needed and absent, or the text is not English.
    """

    @classmethod
    def of(
        cls,
        keys: Sequence[Document],
        responses: Sequence[Document],
        originals: Sequence[Document] = (),
        *,
        singletons: bool = True,
        match: Match = "exact",
    ) -> Self:
        """Analyse documents that are already paired, in order.

        `originals` are the keys before pairing cut their words anew, and decide the classes.
        """
        try:
            classes, classified = list(map(_classes, keys, originals or keys)), True
        except InputError as error:  # which must not cost a finished run its results
            log.warning("the analysis leaves out the resolution classes: %s", error)
            classes, classified = [{} for _ in keys], False
        if zeros := sum(not m.has_words for key in keys for chain in key.chains for m in chain):
            log.warning("the key's %d zero(s) count in the CoNLL score, but not as errors", zeros)
        reviews = []
        for key, response, own in zip(keys, responses, classes, strict=True):
            key, response = scored_part(key, singletons), scored_part(response, singletons)
            scores = score_document(key, response, match=match)
            shown, answer = on_words(key), _as_matched(key, response, match)
            reviews.append(Review(shown, scores, judge(shown, answer), own))
        return cls(reviews, classified)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        reviews, genres = self.reviews, defaultdict(list)
        for review in reviews:
            genres[review.key.genre or NO_GENRE].append(review)
        lengths = quartiles([len(review.key.words) for review in reviews])
        errors = sum((review.errors for review in reviews), Counter[Verdict]())
        classes = ((review.mentions, review.classes) for review in reviews)
        return {
            "classes": ClassScores.of(classes).as_json() if self.classified else None,
            "overall": _slice(reviews),
            "errors": {verdict.value: errors[verdict] for verdict in ERRORS},
            "by_genre": {genre: _slice(genres[genre]) for genre in sorted(genres)},
            "by_length": {
                words: _slice([reviews[place] for place in places])
                for words, places in lengths.items()
            },
            "by_distance": self.by_distance(),
        }

    def by_distance(self, mention_type: str = "") -> dict[str, dict[str, Any]]:
        """Count the anaphors, or those of one type, by the distance to their antecedent."""
        ranges: dict[str, list[Judged]] = {name: [] for name in DISTANCES}
        for review in self.reviews:
            for mention in review.mentions:
                is_wanted = review.classes.get(mention.span, "").startswith(mention_type)
                if is_wanted and mention.distance is not None:
                    name = next(n for n, most in DISTANCES.items() if mention.distance <= most)
                    ranges[name].append(mention)
        return {name: Tally.of(mentions).as_json() for name, mentions in ranges.items()}

    def table(self) -> Group:
        """Return the classes and the errors, for a terminal."""
        headings = ("mentions", "size", "mention recall", "resolution accuracy")
        table = Table("", *(Column(heading, justify="right") for heading in headings), box=None)
        overall = {"all": {"size": None, **self.summary["overall"]}}
        for name, row in ((self.summary["classes"] or {}) | overall).items():
            table.add_row(name, f"{row['mentions']:,}", *(percent(row[m]) for m in MEASURES))
        errors = (f"{n:,} {kind.replace('_', ' ')}" for kind, n in self.summary["errors"].items())
        return Group(table, f"\nerrors: {', '.join(errors)}")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def _as_matched(key: Document, response: Document, match: Match) -> Document:
    """Put a pair on words, where a mention has a key's span only if it counts as that one."""
    if match == "exact" and not (key.empty_nodes or response.empty_nodes):
        return on_words(response)
    paired = pair_mentions(key, response, match)
    taken = {span for chain in key.spans for span in chain}
    chains = (
        [paired.get(m, m) for m in chain if m in paired or m.span not in taken]
        for chain in response.chains
    )
    return on_words(replace(response, chains=in_order(chains), empty_nodes=()))


def _classes(key: Document, original: Document) -> dict[Span, str]:
    classes = classify(on_words(original))
    chains = zip(original.spans, key.spans, strict=True)
    return {new: classes[old] for both in chains for old, new in zip(*both, strict=True)}


def _slice(reviews: Sequence[Review]) -> dict[str, Any]:
    mentions = (mention for review in reviews for mention in review.mentions)
    scores = sum((review.scores for review in reviews), ChainScores())
    return {"documents": len(reviews), "conll": scores.conll, **Tally.of(mentions).as_json()}
