"""Identifies and loads the exact pretrained encoder that a frozen model uses."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from transformers import AutoConfig

from datamodules.errors import InputError
from datamodules.files.cache import digest
from datamodules.files.storage import COPIES
from lightning_modules.encoders.hub import commit_of, pinned
from lightning_modules.encoders.loading import (
    NO_CODE,
    input_limit,
    load_model,
    load_tokenizer,
    loading,
)

_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")


@dataclass(frozen=True)
class EncoderSource:
    """A pretrained encoder's name, exact revision and configuration."""

    name: str
    revision: str
    """A hub model's commit, or a digest of a folder's files."""
    config: dict[str, Any]

    @classmethod
    def find(cls, name: str) -> Self:
        with loading(name):
            found = AutoConfig.from_pretrained(name, **pinned(name), **NO_CODE)
            if Path(name).is_dir():
                folder = Path(name).absolute()
                # A model that is trained on another node must name the launching node's folder.
                originals = {copy: original for original, copy in COPIES.items()}
                name, revision = originals.get(str(folder), str(folder)), _folder_digest(folder)
            else:
                revision = commit_of(name)
        shape = ("num_hidden_layers", "num_attention_heads", "hidden_size")
        sizes = {key: getattr(found, key) for key in shape}
        return cls(name, revision, json.loads(found.to_json_string()) | sizes)

    @property
    def layers(self) -> int:
        return int(self.config["num_hidden_layers"])

    @property
    def heads(self) -> int:
        return int(self.config["num_attention_heads"])

    @property
    def width(self) -> int:
        return int(self.config["hidden_size"])

    def tokenizer(self) -> Any:
        tokenizer = load_tokenizer(self._place(), self.revision)
        if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.unk_token_id):
            raise InputError(f"the encoder {self.name!r} lacks a [CLS], [SEP] or [UNK] token")
        return tokenizer

    def max_length(self) -> int:
        return input_limit(AutoConfig.for_model(**self.config), self.tokenizer())

    def model(self) -> Any:
        # The fused kernels do not return attention.
        return load_model(self._place(), self.revision, attn_implementation="eager").eval()

    def _place(self) -> str:
        """A hub model's name, or this node's copy of a folder."""
        if not Path(self.name).is_absolute():
            return self.name
        folder = COPIES.get(self.name, self.name)
        with loading(self.name):
            if _folder_digest(Path(folder)) != self.revision:
                raise ValueError("its files have changed since the model was trained on it")
        return folder


def _folder_digest(folder: Path) -> str:
    digests = {}
    for path in sorted(folder.iterdir()):
        if path.suffix in _MODEL_FILES:
            with path.open("rb") as file:
                digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(digests)
