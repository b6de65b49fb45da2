"""Exactly which pretrained encoder a frozen model stands on, and how to load it."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache

from datamodules.cache import digest
from datamodules.errors import InputError
from datamodules.storage import COPIES
from lightning_modules.encoders.loading import load_model, load_tokenizer, loading

_TOKENIZER_FILES = ["*.json", "*.txt", "*.model"]
_MODEL_FILES = (".json", ".txt", ".model", ".safetensors", ".bin")


@dataclass(frozen=True)
class EncoderSource:
    name: str
    revision: str
    """A hub model's commit, or a digest of a folder's files."""
    config: dict[str, Any]

    @classmethod
    def find(cls, name: str) -> Self:
        """A hub model is taken at the revision already on this machine, if there is one."""
        from transformers import AutoConfig

        with loading(name):
            if Path(name).is_dir():
                folder = Path(name).absolute()
                # A model that is trained on another node must name the launching node's folder.
                originals = {copy: original for original, copy in COPIES.items()}
                name, revision = originals.get(str(folder), str(folder)), _folder_digest(folder)
            else:
                known = try_to_load_from_cache(name, "config.json")
                config = known if isinstance(known, str) else hf_hub_download(name, "config.json")
                folder = Path(config).parent
                revision = folder.name
            found = AutoConfig.from_pretrained(folder)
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
        with loading(self.name):
            folder = self._folder() or snapshot_download(
                self.name, revision=self.revision, allow_patterns=_TOKENIZER_FILES
            )
        tokenizer = load_tokenizer(folder)
        if None in (tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.unk_token_id):
            raise InputError(f"the encoder {self.name!r} lacks a [CLS], [SEP] or [UNK] token")
        return tokenizer

    def model(self) -> Any:
        with loading(self.name):
            folder = self._folder()
        name, revision = (folder, None) if folder else (self.name, self.revision)
        # The fused kernels do not return attention.
        return load_model(name, revision=revision, attn_implementation="eager").eval()

    def _folder(self) -> str | None:
        if not Path(self.name).is_absolute():
            return None
        folder = COPIES.get(self.name, self.name)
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
