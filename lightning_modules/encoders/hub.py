"""Pins each Hugging Face Hub model to one commit, for every loader."""

import os
from collections.abc import Iterator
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
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "spm.model")
_ANSWER_SECONDS = 10
_UNCACHED = "it is not in the cache, and the Hub is offline, busy or does not answer"


def commit_of(name: str) -> str:
    """A model's commit: the Hub's latest when first asked or, without an answer, the cached one."""
    if name not in COMMITS:
        ask = hub.hf_hub_download if _hub_responds(name) else hub.try_to_load_from_cache
        if not isinstance(config := ask(name, _CONFIG), str):
            raise _unfetched()
        COMMITS.setdefault(name, Path(config).parent.name)
    return COMMITS[name]


def pinned(name: str, commit: str | None = None) -> dict[str, Any]:
    """Options that pin `from_pretrained` to a commit, and keep it off a Hub that does not answer.

    By itself it would wait without end.
    """
    if Path(name).is_dir():
        return {}
    commit = commit or commit_of(name)
    if _is_whole(name, commit):
        return {"revision": commit, "local_files_only": True}
    if not _hub_responds(name) and not _cached(name, commit, _CONFIG):
        raise _unfetched()
    cached = _has_weights(name, commit)
    return {"revision": commit, "local_files_only": cached and not _hub_responds(name)}


def failed_to_fetch(name: str, error: BaseException) -> bool:
    """Return whether a model failed to load for want of the Hub, so that a later try may work."""
    if Path(name).is_dir():
        return False
    _hub_responds.cache_clear()
    if any(map(_is_outage, _causes(error))):
        return True
    # transformers takes some files that it could not fetch for absent, and fails later.
    lost = name in COMMITS and not _has_weights(name, COMMITS[name]) and not _hub_responds(name)
    _hub_responds.cache_clear()
    return lost


def snapshot(name: str, patterns: list[str]) -> Path:
    """Download those of a model's files that match, and return their folder.

    If the Hub does not answer, the cached folder is returned.
    """
    return Path(
        hub.snapshot_download(
            name, allow_patterns=patterns, local_files_only=not _hub_responds(name)
        )
    )


def _unfetched() -> ConnectionError:
    _hub_responds.cache_clear()  # the next try asks again
    return ConnectionError(_UNCACHED)


def _cached(name: str, commit: str, *files: str) -> bool:
    """Return whether any of the files is in the cache."""
    found = (hub.try_to_load_from_cache(name, file, revision=commit) for file in files)
    return any(isinstance(path, str) for path in found)


def _has_weights(name: str, commit: str) -> bool:
    return _cached(name, commit, *_WEIGHTS, *(f"{file}.index.json" for file in _WEIGHTS))


def _is_whole(name: str, commit: str) -> bool:
    """Return whether the cache holds a model and its tokenizer, so that the Hub is not needed."""
    optional = ("tokenizer_config.json", "tokenizer.json")  # the cache also records their absence
    known = (hub.try_to_load_from_cache(name, file, revision=commit) for file in optional)
    needed = ([_CONFIG], _WEIGHTS, _VOCABULARIES)
    return None not in known and all(_cached(name, commit, *files) for files in needed)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_outage(error: BaseException) -> bool:
    """Return whether an error is the network's, or that of a Hub that is down or limits us."""
    from huggingface_hub.errors import HfHubHTTPError

    if isinstance(error, HfHubHTTPError):
        return error.response.status_code == 429 or error.response.status_code >= 500
    of_the_client = any(kind.__name__ == "TransportError" for kind in type(error).__mro__)
    return of_the_client or isinstance(error, ConnectionError | TimeoutError)


@cache
def _hub_responds(name: str) -> bool:
    from huggingface_hub.errors import HfHubHTTPError

    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(name, _CONFIG), timeout=_ANSWER_SECONDS)
    except Exception as error:  # offline mode, or any of the HTTP client's errors
        return isinstance(error, HfHubHTTPError) and not _is_outage(error)
    return True
