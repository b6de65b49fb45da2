"""LSTM-Dot: a candidate scores the dot product of its LSTM state with the pronoun's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.batching.gap import Features
from datamodules.corpus import Corpus
from datamodules.gap_example import GapExample
from datamodules.language.syntax import Parse, model_version
from lightning_modules.gap import inputs
from lightning_modules.gap.settings import NO_ENCODER, LstmSettings
from lightning_modules.gap.system import Assets, GapNetwork


class LstmDot(GapNetwork):
    """An LSTM over learned word embeddings, or over the last layer of a frozen encoder."""

    settings: LstmSettings

    def __init__(self, settings: LstmSettings, assets: Assets) -> None:
        super().__init__(settings, assets)
        self.frozen = settings.encoder != NO_ENCODER
        size = self.source.width if self.frozen else settings.embedding_size
        if not self.frozen:
            self.words = inputs.Vocabulary(assets["words"])
            self.word_embedding = nn.Embedding(len(self.words), size)
        if settings.syntax:
            self.tags = inputs.Vocabulary(assets["tags"])
            self.tag_embedding = nn.Embedding(len(self.tags), settings.tag_size)
            size += 2 * settings.tag_size
        self.dropout = nn.Dropout(settings.dropout)
        self.lstm = nn.LSTM(size, settings.hidden_size, batch_first=True)

    @classmethod
    def check(cls, settings: LstmSettings) -> None:
        super().check(settings)
        if settings.encoder == NO_ENCODER:
            model_version()

    @classmethod
    def gather_assets(cls, settings: LstmSettings, corpus: Corpus[GapExample]) -> Assets:
        assets, train = super().gather_assets(settings, corpus), corpus.split("train")
        if settings.encoder != NO_ENCODER:
            return assets
        texts = map(_lowercased, train, inputs.parses(train))
        return assets | {"words": inputs.frequent(word for text in texts for word in text)}

    def features(self, examples: Sequence[GapExample]) -> list[Features]:
        if not self.frozen:
            items = list(map(self._word_features, examples, inputs.parses(examples)))
        else:
            last = f"layer-{self.source.layers}"
            outputs = self.encoded(examples, [last, "offsets"])
            items = [
                {
                    "vectors": inputs.loaded(output[last]),
                    "offsets": inputs.loaded(output["offsets"]),
                }
                for output in outputs
            ]
        for item, example in zip(items, examples, strict=True):
            # The LSTM has read a mention at its last token, and the text at the last of all.
            covered = (inputs.tokens_in(item["offsets"].numpy(), span) for span in example.spans)
            a, b, pronoun = (np.flatnonzero(tokens)[-1] for tokens in covered)
            item["places"] = torch.tensor([a, b, len(item["offsets"]) - 1, pronoun])
        if self.settings.syntax:
            for item, words in zip(items, inputs.parses(examples), strict=True):
                item["tags"] = self._token_tags(item["offsets"], words)
        return items

    def forward(self, batch: Features) -> Tensor:
        vectors = batch["vectors"].float() if self.frozen else self.word_embedding(batch["words"])
        if self.settings.syntax:
            vectors = torch.cat([vectors, self.tag_embedding(batch["tags"]).flatten(2)], -1)
        # One mask a text, not a token: as good a regulariser, and far fewer random numbers.
        mask = self.dropout(torch.ones_like(vectors[:, :1]))
        states, _ = self.lstm(vectors * mask)  # padding comes after every state that is used
        chosen = states.take_along_dim(batch["places"][..., None], 1)  # [batch, 4, hidden]
        return (chosen[:, :3] * chosen[:, 3:]).sum(-1)

    def _word_features(self, example: GapExample, words: Parse) -> Features:
        return {
            "words": self.words(_lowercased(example, words)),
            "offsets": torch.tensor([words.starts, words.ends]).T,
        }

    def _token_tags(self, offsets: Tensor, words: Parse) -> Tensor:
        """The part of speech and dependency of the word that each token starts in: [tokens, 2]."""
        starts, ends = offsets.T.contiguous()
        word = (torch.searchsorted(torch.tensor(words.starts), starts, right=True) - 1).clamp(min=0)
        return inputs.tag_ids(words, self.tags)[word, :2] * (starts < ends)[:, None]


def _lowercased(example: GapExample, words: Parse) -> list[str]:
    return [example.words(span).lower() for span in zip(words.starts, words.ends, strict=True)]
