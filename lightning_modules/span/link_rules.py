"""What a long text's names and pronouns may link to, beside the model's scores."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn import functional

from datamodules.batching.segments import NO_WORD
from datamodules.document import Span
from datamodules.language.characters import Characters
from datamodules.language.names import Name
from lightning_modules.span.scores import Scores

_REACH = 75  # rows. At this distance a link's odds are halved


class LinkRules:
    """The rules for names and pronouns. With no `characters` they change nothing.

    Spans count rows, and `origins` has each row's word.
    """

    def __init__(self, characters: Characters | None, origins: Sequence[int]) -> None:
        self.characters, self.origins = characters, origins
        self._numbers: dict[Name | None, int] = {None: 0}

    def name(self, span: Span) -> int:
        """Return the number of a span's name, or 0 if it is no name."""
        words = self._words(span)
        name = self.characters.name(words) if self.characters and words else None
        return self._numbers.setdefault(name, len(self._numbers))

    def favouring_the_near(self, scores: Scores, spans: Sequence[Span]) -> Scores:
        """Lower the odds of a pronoun's or a name's link by the square of its length.

        A model never saw such distances, and a long chain's far links add up. A name needs none of
        them, as its chains are joined afterwards.
        """
        device = scores.links.device
        local = torch.tensor([self._links_nearby(span) for span in spans], device=device)
        starts = torch.tensor([start for start, _ in spans], device=device)
        apart = (starts[:, None] - starts[scores.antecedents]) * local[:, None]  # [spans, kept]
        cost = functional.pad((apart / _REACH).square().log1p(), (1, 0))
        return replace(scores, links=scores.links - cost)

    def _links_nearby(self, span: Span) -> bool:
        if not (self.characters and (words := self._words(span))):
            return False
        return self.characters.is_pronoun(words) or bool(self.name(span))

    def _words(self, span: Span) -> Span | None:
        words = self.origins[span[0]], self.origins[span[1]]
        return None if NO_WORD in words else words
