"""The features of two spans that need no encoder: how far apart they are, and how alike."""

import torch
from torch import Tensor

from datamodules.batching.coref import WordLayout
from datamodules.language.speech import NARRATION

FEATURES = {
    "log of spans apart": -1.0,
    "nearness": 0.0,
    "log of sentences apart": 0.0,
    "same sentence": 0.0,
    "next sentence": 0.0,
    "same segment": 0.0,
    "same speaker": 0.0,
    "nested": 0.0,
    "same first word": 0.0,
    "same last word": 1.0,
    "anaphor's words in antecedent": 0.5,
    "antecedent's words in anaphor": 0.5,
    "both": 1.0,
}
"""Each feature's initial weight, so that a short run need not learn its sign."""
QUOTATION_FEATURES = dict.fromkeys(
    ("same quotation", "next quotation", "next quotation but one", "both in narration"), 0.0
)
"""Features of dialogue, in which one of two speakers has every other quotation."""
# Distances are capped here, so that a whole document looks like the windows of training.
_MOST_SPANS, _MOST_SENTENCES = 256, 32


class PairFeatures:
    """Computes `FEATURES` for blocks of pairs."""

    def __init__(
        self, layout: WordLayout, inside: Tensor, shares: Tensor, quotations: bool
    ) -> None:
        """Take each span's words, the last repeated, and its attention: [spans, max_width]."""
        self.starts, self.ends = inside[:, 0], inside[:, -1]
        self.positions = torch.arange(len(inside), device=inside.device)
        closes = (layout.words_to_sentence_end == 1).long()
        self.sentences = (closes.cumsum(0) - closes)[self.starts]
        self.segments, self.speakers = layout.segments[self.starts], layout.speakers[self.starts]
        self.quotations = layout.quotations[self.starts] if quotations else None
        distinct, spellings = layout.spellings[inside].unique(return_inverse=True)
        self.first_words, self.last_words = spellings[:, 0], spellings[:, -1]
        nothing = shares.new_zeros(len(inside), len(distinct))  # [spans, spellings]
        self.attended = nothing.scatter_add(1, spellings, shares)
        self.present = nothing.scatter(1, spellings, 1.0)

    def between(self, anaphors: slice, antecedents: slice) -> Tensor:
        """Return the features, [anaphors, antecedents, features], of pairs in the text's order."""

        def apart(values: Tensor) -> Tensor:
            return values[anaphors, None] - values[antecedents]

        spans, sentences = apart(self.positions).clamp(min=1), apart(self.sentences)
        repeated = self.attended[anaphors] @ self.present[antecedents].T
        covered = self.present[anaphors] @ self.attended[antecedents].T
        features = [
            spans.clamp(max=_MOST_SPANS).log() - 3,
            2 / spans,
            sentences.clamp(0, _MOST_SENTENCES).log1p() - 2,
            sentences == 0,
            sentences == 1,
            apart(self.segments) == 0,
            apart(self.speakers) == 0,
            self.starts[anaphors, None] <= self.ends[antecedents],
            apart(self.first_words) == 0,
            apart(self.last_words) == 0,
            repeated,
            covered,
            repeated * covered,
        ]
        if self.quotations is not None:
            quoted = self.quotations != NARRATION
            both, steps = quoted[anaphors, None] & quoted[antecedents], apart(self.quotations)
            features += [both & (steps == count) for count in range(3)]
            features.append(~both & (steps == 0))
        return torch.stack([feature.float() for feature in features], dim=2)
