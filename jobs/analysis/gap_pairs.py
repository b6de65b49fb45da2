"""Minimal pairs of the seven kinds in the appendix of Payan et al.

A language model wrote these sentences and their labels: they are model-labelled, and few.
"""

import re
from dataclasses import dataclass

from datamodules.gap_example import GapExample, Label, Span

# The first text of a pair means A and the second means B. C marks what changes.
_PAIRS = {
    "Earlier context": (
        "[C Ines] has just been promoted. [A Ines] is avoiding [B Greta] because of the raise"
        " that [P she] received.",
        "[C Greta] has just been promoted. [A Ines] is avoiding [B Greta] because of the raise"
        " that [P she] received.",
    ),
    "A describing word": (
        "[A Tomas] carried [B Felix] up the stairs because [P he] was [C strong].",
        "[A Tomas] carried [B Felix] up the stairs because [P he] was [C injured].",
    ),
    "Kinship": (
        "[A Lindqvist] grew up in Uppsala, raised by [B Karin Berg] and [P her] [C grandfather].",
        "[A Lindqvist] grew up in Uppsala, raised by [B Karin Berg] and [P her] [C husband].",
    ),
    "Idiom": (
        "[A Maya] asked for help, but [B Ruth] turned [P her] [C down] and left.",
        "[A Maya] asked for help, but [B Ruth] turned [P her] [C back] and left.",
    ),
    "World knowledge: homes": (
        "[A Thomas Jefferson] dined with [B George Washington] at [P his] estate, [C Monticello].",
        "[A Thomas Jefferson] dined with [B George Washington] at [P his] estate,"
        " [C Mount Vernon].",
    ),
    "World knowledge: offices": (
        "[A Winston Churchill] met [B Franklin Roosevelt] in [P his] study at [C Downing Street].",
        "[A Winston Churchill] met [B Franklin Roosevelt] in [P his] study at [C the White House].",
    ),
    "Gender of known people": (
        "[A Einstein] wrote to [B Curie]. [P He] was pleased with the results.",
        "[A Einstein] wrote to [B Curie]. [P She] was pleased with the results.",
    ),
}


@dataclass(frozen=True)
class PairedExample:
    """One half of a minimal pair."""

    kind: str
    example: GapExample
    cue: Span | None
    """What differs from the other half of the pair, unless that is the pronoun."""


def minimal_pairs() -> list[PairedExample]:
    return [
        _unmarked(kind, marked, label)
        for kind, pair in _PAIRS.items()
        for marked, label in zip(pair, (Label.A, Label.B), strict=True)
    ]


def _unmarked(kind: str, marked: str, label: Label) -> PairedExample:
    text, spans = "", {}
    for role, words, plain in re.findall(r"\[(\w) ([^]]+)]|([^[]+)", marked):
        spans[role] = (len(text), len(text + words))
        text += words + plain
    example = GapExample(f"{kind} {label.name}", text, spans["A"], spans["B"], spans["P"], label)
    return PairedExample(kind, example, spans.get("C"))
