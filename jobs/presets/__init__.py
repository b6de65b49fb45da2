"""The named recipes, and the systems that they use. Each module here adds its own."""

from dataclasses import replace
from importlib import import_module
from pkgutil import iter_modules

from datamodules.errors import unknown_name
from jobs.systems import Recipe, System

_NAMES = sorted(module.name for module in iter_modules(__path__))
_MODULES = [import_module(f"{__name__}.{name}") for name in _NAMES]

PRESETS: dict[str, Recipe] = {
    name: recipe for module in _MODULES for name, recipe in module.PRESETS.items()
}
SYSTEMS: dict[str, System] = {
    system.name: system for module in _MODULES for system in module.SYSTEMS
}


def find_preset(name: str) -> Recipe:
    if name.lower() not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return replace(PRESETS[name.lower()], preset=name.lower())
