"""The oracles that act while a resolver chooses its links: each rules some choices out."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from datamodules.document import Document, Span
from datamodules.language.mention_types import with_entity_types
from datamodules.nodes import on_words

Restriction = Callable[[Tensor, Tensor, Tensor], Tensor]
"""A function of choices, anaphors and antecedents that gives -inf to the choices it rules out.

Choices are [rows, 1 + columns], and the first is "no antecedent". Anaphors are [rows], and
antecedents [rows, columns] or [columns], as indices of the resolver's spans.
"""


def restriction(oracle: str, key: Document, spans: Sequence[Span]) -> Restriction:
    if oracle == "anaphoricity":
        return partial(_anaphors_alone, torch.tensor(_anaphoric(key, spans), dtype=torch.bool))
    if oracle == "entity-types":
        return partial(_same_type_alone, torch.tensor(_types(key, spans), dtype=torch.long))
    return lambda choices, anaphors, antecedents: choices


def _anaphoric(key: Document, spans: Sequence[Span]) -> list[bool]:
    """Return whether each span is anaphoric. One that is no mention of the key is not.

    Where a chain opens with two mentions at one word, the resolver's own order says which is first.
    """
    opening = {span: min(chain) for chain in key.spans for span in chain}
    opened, anaphoric = set(), []
    for span in spans:
        first = opening.get(span)
        anaphoric.append(first is not None and (first[0] < span[0] or first in opened))
        opened.add(first)
    return anaphoric


def _types(key: Document, spans: Sequence[Span]) -> list[int]:
    """Number each span's type. One that is no mention of the key counts as of no known type."""
    (typed,) = with_entity_types([on_words(key)])
    names = {m.span: (m.entity_type or "").casefold() for chain in typed.chains for m in chain}
    numbers: dict[str, int] = {}
    return [numbers.setdefault(names.get(span, ""), len(numbers)) for span in spans]


def _anaphors_alone(anaphoric: Tensor, choices: Tensor, anaphors: Tensor, _: Tensor) -> Tensor:
    """Make anaphors link, and no other span. One with no candidate at all stays unresolved."""
    linked = anaphoric.to(choices.device)[anaphors] & choices[:, 1:].isfinite().any(1)  # [rows]
    is_link = torch.arange(choices.shape[1], device=choices.device) > 0
    return choices.masked_fill(linked[:, None] != is_link, -torch.inf)


def _same_type_alone(
    types: Tensor, choices: Tensor, anaphors: Tensor, antecedents: Tensor
) -> Tensor:
    types = types.to(choices.device)
    links = choices[:, 1:].masked_fill(types[anaphors, None] != types[antecedents], -torch.inf)
    return torch.cat([choices[:, :1], links], dim=1)
