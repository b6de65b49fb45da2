"""Loads Hugging Face encoders and tokenizers, and refuses those that would load wrongly."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from datamodules.errors import InputError


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot load the encoder {name!r}, which must be a Hugging Face model's name or"
            f" folder: {reason}"
        ) from error


def load_model(name: str, **options: Any) -> Any:
    """`from_pretrained`, which by itself makes up random weights for any that are missing."""
    with loading(name):
        model, loaded = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **options
        )
        if missing := sorted(key for key in loaded["missing_keys"] if "pooler" not in key):
            raise ValueError(f"it lacks {len(missing)} weights, such as {missing[0]}")
    for weight in model.parameters():
        weight.data = weight.data.clone()  # a mapped file's may be unaligned, which is slow
    return model


def load_tokenizer(name: str) -> Any:
    """The encoder's tokenizer, keeping capitals where its vocabulary has them.

    A BERT tokenizer with no settings file lowercases, even over a cased vocabulary such as
    SpanBERT's. The last tokenizer is kept for as long as its folder, if it has one, is unchanged.
    """
    with loading(name):
        files = (path.stat() for path in sorted(Path(name).glob("*")) if path.is_file())
        return _tokenizer(name, tuple((f.st_ino, f.st_size, f.st_mtime_ns) for f in files))


@lru_cache(maxsize=1)
def _tokenizer(name: str, version: object) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    vocabulary = tokenizer.get_vocab()
    if len(vocabulary) <= len(tokenizer.all_special_tokens):
        raise ValueError("it has no vocabulary")
    capitalised = sum(token[:1].isupper() for token in vocabulary)
    if getattr(tokenizer, "do_lower_case", False) and capitalised > len(vocabulary) / 20:
        return transformers.AutoTokenizer.from_pretrained(name, do_lower_case=False)
    return tokenizer
