"""How strongly each attention head links the pronoun with a candidate, or with other words."""

import re
from functools import partial

import numpy as np
import torch
from torch import Tensor

from datamodules.gap_example import FEMININE, MASCULINE, GapExample, Span
from lightning_modules.gap.inputs import loaded, tokens_in

LINKS, OTHER_LINKS = 11, 5
_WORD = re.compile(r"[\w*]+")  # GAP writes * for an accented letter
_PRONOUN, _MARKER = 2, 3  # a mention's group, and how far after it its marker's is


def attention_links(example: GapExample, attention: np.ndarray, offsets: np.ndarray) -> Tensor:
    """The log attention between the pronoun and each candidate.

    The result is [candidates, LINKS * layers * heads], from the frozen encoder's part `attention`.
    """
    paid, received = loaded(attention).flatten(1, 2).float()  # each [heads, groups, tokens]
    covering = partial(_covering, np.array(offsets))
    pronoun = covering(example.pronoun)
    by_pronoun, by_its_marker = paid[:, _PRONOUN], paid[:, _PRONOUN + _MARKER]
    candidates = []
    for side in (0, 1):
        name = covering(example.spans[side])
        repeats = covering(*name_repeats(example, side))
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
    return _log(torch.stack(candidates))


def other_links(example: GapExample, attention: np.ndarray, offsets: np.ndarray) -> Tensor:
    """The log attention between the pronoun and the words that may name a third person.

    The result is [OTHER_LINKS * layers * heads].
    """
    paid, received = loaded(attention[:, :, :, _PRONOUN]).flatten(1, 2).float()  # [heads, tokens]
    names, pronouns = (_covering(np.array(offsets), *spans) for spans in other_words(example))
    links = paid @ names, received @ names, (paid * names).amax(-1)
    return _log(torch.cat([*links, paid @ pronouns, received @ pronouns]))


def other_words(example: GapExample) -> tuple[list[Span], list[Span]]:
    """Capitalised words that are in neither name, and the other pronouns of the same gender."""
    known = set(_WORD.findall(f"{example.words(example.a)} {example.words(example.b)}"))
    names, pronouns = [], []
    for word in _WORD.finditer(example.text):
        if word[0].lower() not in FEMININE + MASCULINE:
            if word[0][0].isupper() and word[0] not in known:
                names.append(word.span())
        elif (word[0].lower() in FEMININE) == example.feminine and word.span() != example.pronoun:
            pronouns.append(word.span())
    return names, pronouns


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


def _covering(offsets: np.ndarray, *spans: Span) -> Tensor:
    """Mark the tokens in any of the spans with 1: [tokens]."""
    counts = sum((tokens_in(offsets, span) for span in spans), np.zeros(len(offsets)))
    return torch.tensor(counts > 0).float()


def _log(shares: Tensor) -> Tensor:
    return (shares + 1e-3).log()


def _marker(mention: Tensor) -> Tensor:
    """Mark the token before a mention's first with 1: [tokens]."""
    return (torch.arange(len(mention)) == mention.argmax() - 1).float()
