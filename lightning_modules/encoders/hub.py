"""Pins each Hugging Face Hub model to one commit, for every loader."""

import os
from functools import cache
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants

# Without the second, transformers asks an outside service to convert a model's .bin weights.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", DISABLE_SAFETENSORS_CONVERSION="1")
constants.HF_HUB_DISABLE_TELEMETRY = True  # it was read when the library was imported

COMMITS: dict[str, str] = {}
"""Each model's commit, by name. Resumed work enters its stored ones, and a worker its driver's."""

_CONFIG = "config.json"
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_ANSWER_SECONDS = 10


def commit_of(name: str) -> str:
    """A model's commit: the Hub's latest when first asked or, without an answer, the cached one."""
    if name not in COMMITS:
        ask = hub.hf_hub_download if _hub_responds(name) else hub.try_to_load_from_cache
        if not isinstance(config := ask(name, _CONFIG), str):
            raise OSError("it is not in the cache, and the Hub is offline or does not answer")
        COMMITS.setdefault(name, Path(config).parent.name)
    return COMMITS[name]


def pinned(name: str, commit: str | None = None) -> dict[str, Any]:
    """Options that pin `from_pretrained` to a commit, and keep it off a Hub that does not answer.

    By itself it would wait without end.
    """
    if Path(name).is_dir():
        return {}
    commit = commit or commit_of(name)
    files = (file + suffix for file in _WEIGHTS for suffix in ("", ".index.json"))
    found = (hub.try_to_load_from_cache(name, file, revision=commit) for file in files)
    cached = any(isinstance(path, str) for path in found)
    return {"revision": commit, "local_files_only": cached and not _hub_responds(name)}


def snapshot(name: str, patterns: list[str]) -> Path:
    """Download those of a model's files that match, and return their folder.

    If the Hub does not answer, the cached folder is returned.
    """
    return Path(
        hub.snapshot_download(
            name, allow_patterns=patterns, local_files_only=not _hub_responds(name)
        )
    )


@cache
def _hub_responds(name: str) -> bool:
    from huggingface_hub.errors import HfHubHTTPError

    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(name, _CONFIG), timeout=_ANSWER_SECONDS)
    except Exception as error:  # offline mode, or any of the HTTP client's errors
        return isinstance(error, HfHubHTTPError) and error.response.status_code < 500
    return True
