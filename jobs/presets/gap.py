"""The GAP systems of Payan et al."""

from jobs.systems import Recipe, System

SYSTEMS: list[System] = []
PRESETS: dict[str, Recipe] = {}
