"""The names of the perturbations."""

from typing import Literal, get_args

from datamodules.errors import unknown_name

Kind = Literal[
    "nam-unseen",
    "nam-diff-type",
    "nom-unseen",
    "nom-diff-type",
    "nom-same-type",
    "verb-unseen",
    "verb-seen",
    "adj-adv-unseen",
    "adj-adv-seen",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
"""All kinds, in the order of the paper's Table 7."""
RANDOM_KINDS: tuple[Kind, ...] = tuple(kind for kind in KINDS if not kind.endswith("-unseen"))


def kind_named(name: str) -> Kind:
    for kind in KINDS:
        if kind == name.lower():
            return kind
    raise unknown_name("perturbation", name, KINDS)
