"""The named recipes, and the systems that they use."""

from dataclasses import replace

from datamodules.errors import unknown_name
from jobs.presets import gap, span
from jobs.systems import Recipe, System

PRESETS: dict[str, Recipe] = span.PRESETS | gap.PRESETS
SYSTEMS: dict[str, System] = {system.name: system for system in (*span.SYSTEMS, *gap.SYSTEMS)}


def find_preset(name: str) -> Recipe:
    if name.lower() not in PRESETS:
        raise unknown_name("preset", name, PRESETS)
    return replace(PRESETS[name.lower()], preset=name.lower())
