"""What the learned systems read of an example: the frozen encoder's output, words and tags."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from datamodules.gap_example import GapExample, Span
from datamodules.language.syntax import Parse, parse


def loaded(array: np.ndarray) -> Tensor:
    """Copy an array into a tensor, so that its mapped file can be closed."""
    return torch.from_numpy(np.array(array))


def tokens_in(offsets: np.ndarray, span: Span) -> np.ndarray:
    """Which of the encoder's tokens overlap a range of characters: [tokens] of bool."""
    starts, ends = np.asarray(offsets).T
    return (starts < span[1]) & (span[0] < ends) & (starts < ends)


def parses(examples: Sequence[GapExample]) -> list[Parse]:
    return parse([example.text for example in examples])


class Vocabulary:
    """Maps entries to ids. Id 0 is for padding and for what training never saw."""

    def __init__(self, entries: Sequence[str]) -> None:
        self.ids = {entry: number for number, entry in enumerate(entries, 1)}

    def __len__(self) -> int:
        return len(self.ids) + 1

    def __call__(self, entries: Iterable[str]) -> Tensor:
        return torch.tensor([self.ids.get(entry, 0) for entry in entries])


def frequent(entries: Iterable[str]) -> list[str]:
    """The entries that occur twice or more. The rest teach the model what an unknown one is."""
    return sorted(entry for entry, count in Counter(entries).items() if count > 1)


def tag_entries(examples: Sequence[GapExample]) -> list[str]:
    columns = (words.pos + words.dependencies + words.entities for words in parses(examples))
    return frequent(tag for column in columns for tag in column)


def tag_ids(words: Parse, vocabulary: Vocabulary) -> Tensor:
    """The ids of each word's part of speech, dependency and entity type: [words, 3]."""
    return torch.stack(
        [vocabulary(tags) for tags in (words.pos, words.dependencies, words.entities)], 1
    )
