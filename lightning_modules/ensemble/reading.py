"""Lets the members of an ensemble, each with its own tokenizer, look like one encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from datamodules.batching.coref import CorefDataModule
from datamodules.batching.segments import Segment, SegmentSource
from datamodules.document import Document
from lightning_modules.encoders.base import Encoder


@dataclass(frozen=True)
class _Opening(Segment):
    """A document's first segment, which carries all its segments for every member."""

    members: Sequence[list[Segment]]


@dataclass
class MemberTokens:
    """Some documents, as one member reads them."""

    tokens: Any
    opens: Tensor  # [words]: 1 for the first word of a segment


@dataclass(frozen=True)
class JointSegmenter:
    """Cuts whole documents as the first member does, and pads them as each does."""

    members: Sequence[SegmentSource]

    def segments(self, document: Document) -> list[Segment]:
        each = [member.segments(document) for member in self.members]
        first, *rest = each[0]
        return [_Opening(first.token_ids, first.words, each), *rest]

    def pad(self, segments: Sequence[Segment]) -> list[MemberTokens]:
        openings = [segment for segment in segments if isinstance(segment, _Opening)]
        padded = []
        for at, member in enumerate(self.members):
            own = [
                replace(segment, words=[opening.words[0] + word for word in segment.words])
                for opening in openings
                for segment in opening.members[at]
            ]
            numbers = CorefDataModule.segment_numbers(own)
            padded.append(MemberTokens(member.pad(own), numbers.diff(prepend=numbers[:1] - 1)))
        return padded


class JointEncoder(Encoder):
    """Joins the members' vectors of each word, so that a long text's memory holds them all."""

    def __init__(self, encoders: Sequence[Encoder]) -> None:
        super().__init__()
        self.encoders = tuple(encoders)  # their members own their weights
        self.sizes: list[int] = []

    def forward(self, members: Sequence[MemberTokens]) -> Tensor:
        parts = []
        for encoder, own in zip(self.encoders, members, strict=True):
            parts += [encoder(own.tokens).float(), own.opens[:, None].float()]
        self.sizes = [part.shape[1] for part in parts]
        return torch.cat(parts, dim=1)

    def split(self, joined: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Return each member's vectors, [words, size], and where its segments open, [words]."""
        parts = joined.split(self.sizes, dim=1)
        return [
            (v.contiguous(), o[:, 0].long()) for v, o in zip(parts[::2], parts[1::2], strict=True)
        ]
