"""Restores an ensemble's members, which may be of any systems, from their folders."""

from pathlib import Path
from typing import Any, Self

from jobs.models import MEMBERS, Model
from lightning_modules.ensemble.models import ChainEnsemble, GapEnsemble
from lightning_modules.settings import Settings


class SavedChainEnsemble(ChainEnsemble):
    @classmethod
    def restore(cls, settings: Settings, folder: Path) -> Self:
        return cls(settings, _members(settings, folder))


class SavedGapEnsemble(GapEnsemble):
    @classmethod
    def restore(cls, settings: Settings, folder: Path) -> Self:
        return cls(settings, _members(settings, folder))


def _members(settings: Settings, folder: Path) -> list[Any]:
    """Return the members without their weights, and with the ensemble's scheme and oracle."""
    members: list[Any] = []
    while (own := folder / MEMBERS / str(len(members))).is_dir():
        recipe = Model.open(own).recipe
        shared = {
            key: value for key, value in settings.flat().items() if key in ("scheme", "oracle")
        }
        changes = {key: value for key, value in shared.items() if value or key in recipe.flat()}
        members.append(recipe.system.resolver_class.restore(recipe.settings.updated(changes), own))
    if not members:
        raise FileNotFoundError(f"it has no {MEMBERS}")
    return members
