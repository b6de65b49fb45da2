"""What makes two launches the same experiment, so that one may go on with the other's state."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from jobs.shipping import content_digest
from jobs.systems import Recipe


def identity(recipe: Recipe) -> list[Any]:
    """Defaults are left out, so that a setting added by a later release changes nothing."""
    defaults, settings = recipe.system.settings().flat(), recipe.settings.flat()
    changed = {key: value for key, value in settings.items() if value != defaults[key]}
    return [recipe.system.name, by_content(recipe, changed)]


def by_content(recipe: Recipe, values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Settings in a fixed order. A local file counts by what it holds, not by where it lies."""
    paths = {spec.name for spec in fields(recipe.settings) if spec.metadata.get("path")}
    return [
        (key, _contents(value) if key in paths else value) for key, value in sorted(values.items())
    ]


def _contents(value: str) -> str:
    path = Path(value)
    return content_digest(path) if path.is_absolute() and path.exists() else value
