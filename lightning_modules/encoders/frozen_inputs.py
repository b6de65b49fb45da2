"""A passage as the frozen encoder reads it, with or without a marker before each mention."""

import random
from dataclasses import dataclass
from typing import Any

from datamodules.errors import InputError
from datamodules.files.cache import digest


@dataclass(frozen=True)
class Masking:
    """Hides a share of the tokens outside the mentions."""

    rate: float
    token: str
    """The special token that replaces them: `mask` or `unk`."""


@dataclass(frozen=True)
class EncoderInput:
    """A text and its mentions, with how they are to be marked and masked."""

    text: str
    spans: tuple[tuple[int, int], ...]
    """Each mention's characters, with exclusive ends."""
    masking: Masking | None = None
    name: str = ""
    """The name that errors give it."""
    marked: bool = True
    """Whether an unknown-word token stands before each mention."""

    @property
    def key(self) -> str:
        masking = (self.masking.rate, self.masking.token) if self.masking else ()
        return digest(self.text, self.spans, *masking, *(() if self.marked else ("plain",)))


@dataclass(frozen=True)
class MarkedTokens:
    ids: list[int]
    offsets: list[tuple[int, int]]
    """Each token's characters. A marker, like [CLS], has none: its range is empty."""
    markers: list[int]
    """The place of each mention's marker or, without markers, of its first token."""
    mentions: list[list[int]]


def mark(passage: EncoderInput, tokenizer: Any, limit: int) -> MarkedTokens:
    """Tokenise a passage, and insert its markers.

    Of more than `limit` tokens, those around the mentions are kept.
    """
    pieces = tokenizer(
        passage.text,
        add_special_tokens=False,
        return_offsets_mapping=True,
        split_special_tokens=True,  # "[SEP]" in a text is plain words
        verbose=False,
    )
    offsets = pieces["offset_mapping"]
    covered = [
        [place for place, (left, right) in enumerate(offsets) if left < end and start < right]
        for start, end in passage.spans
    ]
    if not all(covered):
        raise InputError(f"{passage.name}: one of the mentions is empty after tokenisation")
    in_mention = {place for places in covered for place in places}
    words = _masked(pieces["input_ids"], in_mention, passage, tokenizer)

    ids, characters, markers, moved = [tokenizer.cls_token_id], [(0, 0)], {}, {}
    budget = limit - 2 - (len(covered) if passage.marked else 0)
    for place in _window(len(words), in_mention, budget, passage.name):
        for mention in (number for number, places in enumerate(covered) if places[0] == place):
            markers[mention] = len(ids)
            if passage.marked:
                ids.append(tokenizer.unk_token_id)
                characters.append((offsets[place][0], offsets[place][0]))
        moved[place] = len(ids)
        ids.append(words[place])
        characters.append(offsets[place])
    return MarkedTokens(
        [*ids, tokenizer.sep_token_id],
        [*characters, (0, 0)],
        [markers[mention] for mention in range(len(covered))],
        [[moved[place] for place in places] for places in covered],
    )


def _masked(ids: list[int], kept: set[int], passage: EncoderInput, tokenizer: Any) -> list[int]:
    if passage.masking is None:
        return ids
    draw = random.Random(passage.key)
    blank = getattr(tokenizer, f"{passage.masking.token}_token_id")
    return [
        blank if place not in kept and draw.random() < passage.masking.rate else token
        for place, token in enumerate(ids)
    ]


def _window(length: int, needed: set[int], budget: int, name: str) -> range:
    spare = budget - (max(needed) - min(needed) + 1)
    if spare < 0:
        raise InputError(
            f"{name}: the mentions span {budget - spare} tokens,"
            f" and the encoder reads {budget} at once"
        )
    start = max(0, min(min(needed) - spare // 2, length - budget))
    return range(start, min(start + budget, length))
