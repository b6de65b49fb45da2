"""The encoder of Lee et al. (2018): frozen vectors and a character CNN under a BiLSTM."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from datamodules.batching.sentences import Sentences
from lightning_modules.encoders.base import Encoder
from lightning_modules.encoders.bilstm import HighwayBiLstm
from lightning_modules.encoders.elmo_layers import ElmoLayers

_FILTER_WIDTHS = (3, 4, 5)


class CharacterCnn(nn.Module):
    def __init__(self, alphabet_size: int, embedding_size: int, filters: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(1 + alphabet_size, embedding_size)
        self.filters = nn.ModuleList(nn.Conv1d(embedding_size, filters, w) for w in _FILTER_WIDTHS)
        self.size = filters * len(_FILTER_WIDTHS)

    def forward(self, characters: Tensor, counts: Tensor) -> Tensor:
        """Embed words: [words, size].

        Filters stop at a word's end, so longer words beside it change nothing.
        """
        padded = functional.pad(characters, (0, max(max(_FILTER_WIDTHS) - characters.shape[1], 0)))
        embedded = self.embedding(padded).mT  # [words, embedding size, longest]
        pooled = []
        for width, convolution in zip(_FILTER_WIDTHS, self.filters, strict=True):
            found = convolution(embedded)  # [words, filters, places]
            places = torch.arange(found.shape[2], device=found.device)
            beyond = places > (counts[:, None, None] - width).clamp(min=0)
            pooled.append(found.masked_fill(beyond, -torch.inf).max(2).values)
        return torch.cat(pooled, dim=1).relu().float()


class ScalarMix(nn.Module):
    """ELMo's learned average of its frozen layers."""

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.logits, self.scale = nn.Parameter(torch.zeros(layers)), nn.Parameter(torch.ones(()))

    def forward(self, layers: Tensor) -> Tensor:
        """Average the layers: [words, layers, size] -> [words, size]."""
        return (layers.float() * (self.scale * self.logits.softmax(0))[:, None]).sum(1)


class LstmEncoder(Encoder):
    """Encodes each word as [BiLSTM output; head input], of `size` and `value_size` columns."""

    def __init__(
        self,
        *,
        alphabet_size: int,
        character_size: int,
        character_filters: int,
        lstm_size: int,
        lstm_layers: int,
        lstm_dropout: float,
        lexical_dropout: float,
        vector_length: float,
        context_size: int,
        head_size: int,
        elmo: ElmoLayers | None = None,
    ) -> None:
        super().__init__()
        self.elmo = elmo
        layers, layer_size = elmo.shape if elmo else (0, 0)
        self.characters = CharacterCnn(alphabet_size, character_size, character_filters)
        self.mix = ScalarMix(layers) if layers else None
        self.lstm = HighwayBiLstm(
            context_size + self.characters.size + layer_size,
            lstm_size,
            lstm_layers,
            lstm_dropout,
        )
        self.dropout, self.length = nn.Dropout(lexical_dropout), vector_length
        self.size, self.value_size = 2 * lstm_size, head_size + self.characters.size

    def forward(self, sentences: Sentences) -> Tensor:
        """Encode the sentences' words: [words, size + value size]."""
        spelt = self.characters(sentences.characters, sentences.character_counts)
        context, head = (
            torch.cat([self.length * vectors, spelt], dim=1).index_select(0, sentences.spellings)
            for vectors in (sentences.context_vectors, sentences.head_vectors)
        )
        if self.elmo and self.mix:
            layers = torch.from_numpy(self.elmo(sentences.texts, context.device))
            context = torch.cat([context, self.mix(layers.to(context.device))], dim=1)
        outputs = self.lstm(self.dropout(context), sentences.lengths)
        return torch.cat([outputs, self.dropout(head)], dim=1)
