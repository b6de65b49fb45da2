"""Lets one model follow several corpora's conventions, by changing the words' vectors."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.errors import InputError, unknown_name

_HIDDEN = 96


class Scheme(nn.Module):
    """What one scheme adds to each word's vector. It starts at nothing."""

    singletons: Tensor
    """Whether its corpus annotates them."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(size, _HIDDEN), nn.Linear(_HIDDEN, size)
        nn.init.zeros_(self.up.weight)
        nn.init.zeros_(self.up.bias)
        self.register_buffer("singletons", torch.tensor(True))

    def forward(self, words: Tensor) -> Tensor:
        return words + self.up(nn.functional.gelu(self.down(words)))


class Schemes(nn.Module):
    """A model's schemes, and the choice of one for each document."""

    def __init__(self, names: Sequence[str], chosen: str, size: int) -> None:
        super().__init__()
        self.names, self.default = list(names), chosen or names[0]
        for name in names:
            self.add_module(_attribute(name), Scheme(size))

    def note_singletons(self, corpus: Corpus[Document]) -> None:
        """Record which of the schemes that a corpus trains have singletons."""
        found: dict[Scheme, bool] = defaultdict(bool)
        for document in corpus.split("train"):
            found[self.of(document)] |= corpus.singletons and document.scoring.has_singletons
        for scheme, has_singletons in found.items():
            scheme.singletons.fill_(has_singletons)

    def name_of(self, document: Document) -> str:
        return document.scheme if document.scheme in self.names else self.default

    def of(self, document: Document) -> Scheme:
        scheme: Scheme = getattr(self, _attribute(self.name_of(document)))
        return scheme


def check_scheme(names: Sequence[str], chosen: str) -> None:
    """Refuse a scheme that a model does not know."""
    if chosen and not names:
        raise InputError(
            f"scheme is {chosen}, but only a model of a mix has schemes to choose from"
        )
    if chosen and chosen not in names:
        raise unknown_name("scheme", chosen, names)


def _attribute(name: str) -> str:
    return f"of_{name.replace('.', '-dot-')}"  # a module's name holds no dot
