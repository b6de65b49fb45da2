"""The error analysis of Payan et al. as one page that needs no other file."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from datamodules.errors import InputError
from datamodules.files.pages import template
from datamodules.formats import write_lines
from datamodules.gap_example import GapAnswer, GapExample, Label, Span
from jobs.analysis import gap_figures as figures
from jobs.analysis import gap_slices as slices
from jobs.analysis.gap_pairs import minimal_pairs
from jobs.analysis.gap_probe import Analysed
from lightning_modules.metrics.gap import GENDERS, score_gap

_WORST = 25
log = logging.getLogger("corefgrid")


def write_page(
    examples: Sequence[GapExample], systems: Sequence[Analysed], path: Path, subject: str
) -> None:
    """Write the page. `subject` says whose answers these are, and to which examples."""
    found = _slicings(examples, systems)
    misleading = found[0].parts.get("wrong", []) if found else []  # by the parallelism baseline
    tallies = [slices.tallies(examples, system.answers) for system in systems]
    page = template("jobs.analysis", "gap_page.html").render(
        subject=subject,
        count=len(examples),
        systems=[
            _describe(examples, system, number, misleading) for number, system in enumerate(systems)
        ],
        misleading=len(misleading),
        slicings=[(s.title, figures.slice_figure(s, tallies)) for s in found if s.parts],
        resamples=slices.RESAMPLES,
        most=_WORST,
        pairs=minimal_pairs(),
        labels=list(Label),
        pieces=pieces,
        verdict=verdict,
    )
    write_lines([page], path)


def summary(examples: Sequence[GapExample], answers: Sequence[GapAnswer]) -> dict[str, Any]:
    """Return what `--json` prints: the scores, confusion tables and IDs of the mistakes."""
    tables: dict[str, dict[str, dict[str, int]]] = {
        group: {gold.name: dict.fromkeys(Label.__members__, 0) for gold in Label}
        for group in ("all", *GENDERS)
    }
    for (group, gold, answer), count in confusion(examples, answers).items():
        if gold is not None:
            tables[group][gold.name][answer] = count
    wrong = [example.id for example, _ in mistakes(examples, answers)]
    return {**score_gap(examples, answers).as_json(), "confusion": tables, "mistakes": wrong}


def pieces(example: GapExample, cue: Span | None = None) -> list[tuple[str, list[str]]]:
    """Return the text cut at the edges of its spans, each piece with the roles that cover it."""
    roles: dict[str, Span] = dict(zip(("a", "b", "pronoun"), example.spans, strict=True))
    roles |= {"cue": cue} if cue else {}
    edges = sorted({0, len(example.text), *(edge for span in roles.values() for edge in span)})
    return [
        (example.text[start:end], [role for role, at in roles.items() if at[0] <= start < at[1]])
        for start, end in pairwise(edges)
    ]


def verdict(answer: GapAnswer) -> str:
    """Return a label's name, or what a file of official answers can hold in its place."""
    if answer.a is None or answer.b is None:
        return "MISSING"
    return "BOTH" if answer.a and answer.b else answer.label.name


def confusion(
    examples: Sequence[GapExample], answers: Sequence[GapAnswer]
) -> Mapping[tuple[str, Label | None, str], int]:
    """Return counts by gender (or `all`), gold label and verdict."""
    return Counter(
        (group, example.label, verdict(answer))
        for example, answer in zip(examples, answers, strict=True)
        for group in ("all", "feminine" if example.feminine else "masculine")
    )


def mistakes(
    examples: Sequence[GapExample], answers: Sequence[GapAnswer]
) -> list[tuple[GapExample, GapAnswer]]:
    """List the wrong answers, first those that gave the gold label least probability."""
    return _ranked(examples, answers, right=False)


def successes(
    examples: Sequence[GapExample], answers: Sequence[GapAnswer]
) -> list[tuple[GapExample, GapAnswer]]:
    """List the right answers, first those that gave the gold label most probability."""
    return _ranked(examples, answers, right=True)


def _ranked(
    examples: Sequence[GapExample], answers: Sequence[GapAnswer], right: bool
) -> list[tuple[GapExample, GapAnswer]]:
    rows = [
        (answer.probabilities[example.label] if answer.probabilities else 0, example, answer)
        for example, answer in zip(examples, answers, strict=True)
        if example.label is not None and (verdict(answer) == example.label.name) == right
    ]
    rows.sort(key=lambda row: row[0], reverse=right)
    return [(example, answer) for _, example, answer in rows]


def _describe(
    examples: Sequence[GapExample], system: Analysed, number: int, misleading: Sequence[int]
) -> dict[str, Any]:
    right = successes(
        [examples[at] for at in misleading], [system.answers[at] for at in misleading]
    )
    wrong, weights = mistakes(examples, system.answers), system.layer_weights
    unusual = set(map(verdict, system.answers)) - set(Label.__members__)
    return {
        "name": system.name,
        "colour": figures.colour(number),
        "scores": score_gap(examples, system.answers).as_json(),
        "layers": figures.layer_figure(weights, number) if weights else None,
        "heaviest": max(weights, key=weights.__getitem__) if weights else None,
        "groups": ("all", *GENDERS),
        "verdicts": [*Label.__members__, *sorted(unusual)],
        "confusion": confusion(examples, system.answers),
        "wrong": len(wrong),
        "worst": wrong[:_WORST],
        "rescued": len(right),
        "surest": right[:_WORST],
        "pair_answers": system.pair_answers,
    }


def _slicings(examples: Sequence[GapExample], systems: Sequence[Analysed]) -> list[slices.Slicing]:
    try:
        return slices.slicings(examples, systems[0].token_counts)
    except InputError as error:  # no parser, which must not cost a finished run its results
        log.warning("the analysis leaves out Figure 4 and Table 4: %s", error)
        return []
