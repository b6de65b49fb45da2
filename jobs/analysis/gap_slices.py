"""The ways in which Figure 4 of Payan et al. divides the examples, and F1 within each part."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from datamodules.gap_example import GapAnswer, GapExample, Label
from datamodules.language.syntax import Parse, parse
from lightning_modules.gap.rules import pick
from lightning_modules.metrics.gap import GENDERS, gap_counts

RESAMPLES = 500
_NOMINAL = ("NOUN", "PROPN", "PRON")


@dataclass(frozen=True)
class Slicing:
    """One way to divide the examples into parts."""

    title: str
    parts: dict[str, list[int]]
    """The examples in each part, by their places."""
    resampled: bool = False


def slicings(examples: Sequence[GapExample], token_counts: Sequence[int] = ()) -> list[Slicing]:
    parsed = list(zip(examples, parse([example.text for example in examples]), strict=True))
    by_parallelism: dict[str, list[int]] = {"wrong": [], "right": []}
    for place, (example, words) in enumerate(parsed):
        right = pick("parallelism", example, words) == example.label
        by_parallelism["right" if right else "wrong"].append(place)
    between = [_nominal_percentage(words, _between(example, words)) for example, words in parsed]
    overall = [_nominal_percentage(words, range(len(words.pos))) for _, words in parsed]
    entities = [sum(words.entity_starts) for _, words in parsed]
    lengths = token_counts or [len(words.pos) for _, words in parsed]
    unit = "the encoder's tokens" if token_counts else "words"
    sentences = [words.sentences[-1] + 1 for _, words in parsed]
    return [
        Slicing("(a) The parallelism baseline is", {k: v for k, v in by_parallelism.items() if v}),
        Slicing("(b) % nouns and pronouns between pronoun and referent", quartiles(between)),
        Slicing("(c) % nouns and pronouns in the text", quartiles(overall)),
        Slicing("(d) Named entities in the text", quartiles(entities), resampled=True),
        Slicing(f"(e) Length in {unit}", quartiles(lengths), resampled=True),
        Slicing("(f) Length in sentences", quartiles(sentences), resampled=True),
    ]


def quartiles(values: Sequence[int | None]) -> dict[str, list[int]]:
    """Return up to four ranges of about equal size.

    Equal values stay together; None is left out.
    """
    known = {place: value for place, value in enumerate(values) if value is not None}
    if not known:
        return {}
    edges = np.quantile(list(known.values()), [0.25, 0.5, 0.75], method="lower")
    groups = defaultdict(list)
    for place, value in known.items():
        groups[int(np.searchsorted(edges, value))].append(place)
    parts = {}
    for _, places in sorted(groups.items()):
        least, most = min(known[p] for p in places), max(known[p] for p in places)
        parts[f"{least}-{most}" if least < most else str(least)] = places
    return parts


def tallies(examples: Sequence[GapExample], answers: Sequence[GapAnswer]) -> np.ndarray:
    """Return each example's true positives and errors: [examples, 2]."""
    rows = []
    for example, answer in zip(examples, answers, strict=True):
        counts = gap_counts([example], [answer])
        tp, fp, fn = (sum(counts[f"{g}_{kind}"] for g in GENDERS) for kind in ("tp", "fp", "fn"))
        rows.append((tp, fp + fn))
    return np.array(rows)


def f1(rows: np.ndarray) -> np.ndarray:
    """Return the F1 of `tallies`, summed over their last axis but one."""
    hits, errors = np.moveaxis(rows.sum(-2), -1, 0)
    return 2 * hits / np.maximum(2 * hits + errors, 1)


def resampled_f1(rows: np.ndarray) -> np.ndarray:
    """Return F1 under the paper's bootstrap, which draws half of the part: [RESAMPLES]."""
    draws = np.random.default_rng(0).integers(len(rows), size=(RESAMPLES, -(-len(rows) // 2)))
    return f1(rows[draws])


def _between(example: GapExample, words: Parse) -> range | None:
    if example.label not in (Label.A, Label.B):
        return None
    first, second = sorted((example.pronoun, example.spans[example.label]))
    return range(words.words_in(first)[-1] + 1, words.words_in(second)[0])


def _nominal_percentage(words: Parse, places: range | None) -> int | None:
    if places is None:
        return None
    return round(100 * sum(words.pos[place] in _NOMINAL for place in places) / max(len(places), 1))
