"""How strongly each attention head links a candidate with the pronoun."""

import re

import numpy as np
import torch
from torch import Tensor

from datamodules.gap_example import GapExample, Span
from lightning_modules.gap.inputs import loaded, tokens_in

LINKS = 11
_WORD = re.compile(r"[\w*]+")  # GAP writes * for an accented letter
_PRONOUN, _MARKER = 2, 3  # a mention's group, and how far after it its marker's is


def attention_links(example: GapExample, attention: np.ndarray, offsets: np.ndarray) -> Tensor:
    """[candidates, LINKS * layers * heads], from the frozen encoder's part of that name."""
    paid, received = loaded(attention).flatten(1, 2).float()  # each [heads, groups, tokens]
    offsets = np.array(offsets)

    def covering(*spans: Span) -> Tensor:
        return torch.tensor(sum((tokens_in(offsets, s) for s in spans), np.zeros(len(offsets))) > 0)

    pronoun = covering(example.pronoun).float()
    by_pronoun, by_its_marker = paid[:, _PRONOUN], paid[:, _PRONOUN + _MARKER]
    candidates = []
    for side in (0, 1):
        name = covering(example.spans[side]).float()
        repeats = covering(*name_repeats(example, side)).float()
        links = [
            by_pronoun @ name,
            by_pronoun @ _marker(name),
            by_pronoun @ repeats,
            received[:, _PRONOUN] @ name,
            received[:, _PRONOUN] @ repeats,
            by_its_marker @ name,
            by_its_marker @ _marker(name),
            paid[:, side + _MARKER] @ pronoun,
            paid[:, side + _MARKER] @ _marker(pronoun),
            (by_pronoun * received[:, side]).sum(-1),  # by way of a third token
            (by_pronoun * paid[:, side]).sum(-1),  # both attend to the same tokens
        ]
        candidates.append(torch.cat(links))
    return (torch.stack(candidates) + 1e-3).log()


def name_repeats(example: GapExample, side: int) -> list[Span]:
    """Where else the text has a capitalised word that is in this candidate's name alone."""
    names = [set(_WORD.findall(example.words(span))) for span in (example.a, example.b)]
    own = names[side] - names[1 - side]
    return [
        word.span()
        for word in _WORD.finditer(example.text)
        if word[0][0].isupper()
        and word[0] in own
        and not any(start <= word.start() < end for start, end in example.spans)
    ]


def _marker(mention: Tensor) -> Tensor:
    """The token before a mention's first."""
    return (torch.arange(len(mention)) == mention.argmax() - 1).float()
