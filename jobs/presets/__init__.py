"""The named recipes, and the systems that they use. Modules here and plugins add theirs."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from datamodules.errors import unknown_name
from datamodules.plugins import Table
from jobs.systems import Recipe, System

_NAMES = sorted(module.name for module in iter_modules(__path__))
_MODULES = [import_module(f"{__name__}.{name}") for name in _NAMES]


def _by_name(systems: Iterable[System]) -> dict[str, System]:
    return {system.name: system for system in systems}


def _in_lower_case(presets: Mapping[str, Recipe]) -> dict[str, Recipe]:
    return {name.lower(): replace(recipe) for name, recipe in presets.items()}


_PRESETS = {name: recipe for module in _MODULES for name, recipe in module.PRESETS.items()}
PRESETS = Table("PRESETS", _PRESETS, _in_lower_case)
SYSTEMS = Table("SYSTEMS", _by_name(s for module in _MODULES for s in module.SYSTEMS), _by_name)


def find_preset(name: str) -> Recipe:
    """Return a preset's recipe."""
    if name.lower() not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return replace(PRESETS[name.lower()], preset=name.lower())


def derive_preset(name: str, system: System, **changes: Any) -> Recipe:
    """Return a preset's recipe for another system, whose settings extend the preset's."""
    base = find_preset(name)
    settings = system.settings().updated(base.settings.flat() | changes)
    return replace(
        base, system=system, settings=settings, from_corpus=base.from_corpus - changes.keys()
    )
