"""What decides a training's results, beyond its settings and its corpus."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from datamodules.errors import InputError
from datamodules.files.cache import digest
from datamodules.language import syntax
from jobs.cluster.job_files import path_settings
from jobs.runners.code_digest import code_digests
from jobs.systems import Recipe
from lightning_modules.encoders.hub import COMMITS, commit_of
from lightning_modules.encoders.released import names_a_file, place_of
from lightning_modules.gap.settings import NO_ENCODER
from lightning_modules.settings import Settings

_COMMIT = "commit."


def provenance(recipe: Recipe) -> dict[str, str]:
    """As a run's tags. What cannot be found is left out: the training itself says why."""
    code = digest(code_digests(recipe.system.resolver))[:12]
    return commits(recipe.settings) | spacy_model(recipe.settings) | {"training_code": code}


def go_on_from(stored: Mapping[str, str], recipe: Recipe, where: Path) -> None:
    """Load the commits that an interrupted training loaded, and refuse any other difference."""
    pin(stored)
    if changes := differences(stored, provenance(recipe)):
        raise InputError(
            f"this training was started under other conditions: {'; '.join(changes)}. Restore"
            " them to resume it, or delete this folder and the model beside it to train anew",
            where,
        )


def commits(settings: Settings) -> dict[str, str]:
    found = {}
    for name in _hub_names(settings):
        with suppress(OSError, ValueError):
            found[_COMMIT + name] = commit_of(name)
    return found


def pin(stored: Mapping[str, str]) -> None:
    """From now on, load the commits that `commits` gave then."""
    COMMITS.update({k.removeprefix(_COMMIT): v for k, v in stored.items() if k.startswith(_COMMIT)})


def spacy_model(settings: Settings) -> dict[str, str]:
    with suppress(InputError):
        if settings.parses:
            return {syntax.MODEL: syntax.model_version()}
    return {}


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """What only one side has is no difference, such as a setting that a later release added."""
    return [f"{k} was {then[k]} and is now {v}" for k, v in now.items() if then.get(k, v) != v]


def _hub_names(settings: Settings) -> Iterator[str]:
    for name in path_settings(settings).values():
        if not (name == NO_ENCODER or names_a_file(name) or place_of(name).exists()):
            yield name
