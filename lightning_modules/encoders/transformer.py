"""Any Hugging Face encoder, run over independent segments."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from datamodules.errors import InputError
from datamodules.segments import NO_WORD, Tokens

_SEGMENTS_AT_ONCE = 16  # bounds the attention matrices of a long document


class TransformerEncoder(nn.Module):
    """A word's vector is the mean of its subtokens' last-layer vectors."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        if getattr(model, "pooler", None) is not None:
            model.pooler = None  # it would never get a gradient
        self.model, self.tokenizer = model.train(), tokenizer
        self.size: int = model.config.hidden_size

    @classmethod
    def pretrained(cls, name: str) -> Self:
        tokenizer = load_tokenizer(name)
        with _loading(name):
            model, loaded = AutoModel.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True
            )
            if missing := sorted(key for key in loaded["missing_keys"] if "pooler" not in key):
                raise ValueError(f"it lacks {len(missing)} weights, such as {missing[0]}")
        return cls(model, tokenizer)

    @classmethod
    def restore(cls, folder: Path) -> Self:
        """The architecture and tokenizer that `save` wrote, with weights still to be loaded."""
        with _loading(str(folder)):
            config = AutoConfig.from_pretrained(folder, local_files_only=True)
            tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
            return cls(AutoModel.from_config(config), tokenizer)

    def save(self, folder: Path) -> None:
        self.model.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def remove_dropout(self) -> None:
        """On a CPU, attention is fused only where it has no dropout."""
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0

    def forward(self, tokens: Tokens) -> Tensor:
        """[words, size]"""
        network = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        chunks = (t.split(_SEGMENTS_AT_ONCE) for t in (tokens.token_ids, tokens.attention_mask))
        states = torch.cat(  # [segments, length, size]
            [
                network(input_ids=ids, attention_mask=mask).last_hidden_state
                for ids, mask in zip(*chunks, strict=True)
            ]
        ).float()
        in_word = tokens.token_words != NO_WORD
        words = tokens.token_words[in_word]  # [subtokens]
        sums = states.new_zeros(tokens.word_count, self.size).index_add(0, words, states[in_word])
        return sums / words.bincount()[:, None]


def max_length(name: str) -> int:
    """How many subtokens the encoder reads at once. Loads no weights."""
    tokenizer = load_tokenizer(name)
    with _loading(name):
        positions = getattr(AutoConfig.from_pretrained(name), "max_position_embeddings", None)
    return int(min(tokenizer.model_max_length, positions or 10**9))


def load_tokenizer(name: str) -> Any:
    """The encoder's tokenizer, keeping capitals where its vocabulary has them.

    A BERT tokenizer with no settings file lowercases, even over a cased vocabulary such as
    SpanBERT's.
    """
    with _loading(name):
        tokenizer = AutoTokenizer.from_pretrained(name)
        vocabulary = tokenizer.get_vocab()
        if len(vocabulary) <= len(tokenizer.all_special_tokens):
            raise ValueError("it has no vocabulary")
        capitalised = sum(token[:1].isupper() for token in vocabulary)
        if getattr(tokenizer, "do_lower_case", False) and capitalised > len(vocabulary) / 20:
            return AutoTokenizer.from_pretrained(name, do_lower_case=False)
        return tokenizer


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot load the encoder {name!r}, which must be a Hugging Face model's name or"
            f" folder: {reason}"
        ) from error
