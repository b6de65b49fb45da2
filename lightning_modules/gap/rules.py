"""The rules of Webster et al. (2018) for choosing between two candidates."""

from datamodules.gap_example import GapExample, Label, Span
from datamodules.language.syntax import Parse

_ROLES = {"nsubj": "subject", "nsubjpass": "subject", "dobj": "object"}
_BACKOFF = ("parallelism", "syntactic-distance", "token-distance")


def costs(example: GapExample, words: Parse, candidate: Span) -> tuple[int, int, int]:
    """How poorly a candidate fits by parallelism, by syntactic distance and by token distance."""
    pronoun, head = words.head_of(example.pronoun), words.head_of(candidate)
    role = _ROLES.get(words.dependencies[pronoun])
    parallel = role is not None and role == _ROLES.get(words.dependencies[head])
    gap = min(abs(word - pronoun) for word in words.words_in(candidate))
    return int(not parallel), words.tree_distance(pronoun, head), gap


def pick(rule: str, example: GapExample, words: Parse) -> Label:
    """Choose A or B by a rule. On a tie, each rule backs off to the next."""
    first = _BACKOFF.index(rule)
    a, b = (costs(example, words, span)[first:] for span in (example.a, example.b))
    return Label.A if a <= b else Label.B
