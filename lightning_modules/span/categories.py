"""LingMess's six categories of pairs of spans, which go by the sets of their words."""

import torch
from torch import Tensor

from datamodules.batching.coref import WordLayout
from lightning_modules.span.layers import words_inside

CATEGORIES = 6
_PRONOUNS = (
    "i me my mine myself",
    "you your yours yourself yourselves",
    "he him his himself",
    "she her hers herself",
    "it its itself",
    "we us our ours ourselves",
    "they them their themselves",
    "this that",
)
_GROUPS = {word: group for group, words in enumerate(_PRONOUNS, 1) for word in words.split()}
_STOP_WORDS = "'s a all an and at for from in into more of on or some the these those"
SPELLINGS = ("", *_STOP_WORDS.split(), *_GROUPS)
"""The words that a layout must number first. The empty one is a row that is in no word."""
_IGNORED = len(SPELLINGS) - len(_GROUPS)


class Categories:
    """Finds the category of blocks of pairs."""

    def __init__(self, layout: WordLayout, starts: Tensor, ends: Tensor) -> None:
        words = layout.spellings[words_inside(starts, ends, 1)[0]]  # [spans, width]
        highest = words.amax(1)
        alone = ((words == highest[:, None]) | (words == 0)).all(1)
        groups = words.new_tensor([*(_GROUPS.get(word, 0) for word in SPELLINGS), 0])
        self.groups = groups[highest.clamp(max=len(SPELLINGS))] * alone  # 0: not a pronoun
        distinct, columns = words.unique(return_inverse=True)
        present = torch.zeros(len(words), len(distinct), device=words.device).scatter(1, columns, 1)
        self.present = present * (distinct >= _IGNORED)  # [spans, spellings]
        self.sizes = self.present.sum(1)

    def between(self, anaphors: slice, antecedents: slice) -> Tensor:
        """Return each pair's category, [anaphors, antecedents]: the first case that fits."""
        group, other = self.groups[anaphors, None], self.groups[antecedents]
        common = self.present[anaphors] @ self.present[antecedents].T
        within, around = common == self.sizes[anaphors, None], common == self.sizes[antecedents]
        cases = [
            (group > 0) & (group == other),
            (group > 0) & (other > 0),
            (group > 0) | (other > 0),
            within & around,
            within | around,
        ]
        return (~torch.stack(cases)).cumprod(0).sum(0)
