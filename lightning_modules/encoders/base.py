"""What the encoders of span models share."""

from typing import Any, NamedTuple

from torch import Tensor, nn


class Encoded(NamedTuple):
    """Stands for a window's tokens once the encoder has read them."""

    vectors: Tensor  # [words, size]


class Encoder(nn.Module):
    """Turns a window's tokens into one vector a word.

    Prediction encodes ahead: short texts as one batch, and a long text's remembered mentions in
    their own windows. Handing those vectors back here lets any model's `forward` run unchanged.
    """

    def __call__(self, tokens: Any) -> Any:
        return tokens.vectors if isinstance(tokens, Encoded) else super().__call__(tokens)
