"""The points of a grid among which a search within a budget picks."""

import random
from collections.abc import Mapping, Sequence
from typing import Any

from jobs.sweep.budget import next_pick
from jobs.sweep.gaussian_process import Position
from jobs.sweep.grid import Grid

_POOL = 5000
"""A larger grid, or one with ranges, is represented by this many of its points, drawn at random."""

Settings = dict[str, Any]


class Pool:
    """A grid's points in a seeded random order, after the preset's own."""

    def __init__(self, grid: Grid, picks: int) -> None:
        self.grid, draws = grid, random.Random(grid.base.settings.seed)
        first = grid.nearest_to_preset()
        self.points: dict[Position, Settings] = {self.position(first): first}
        size = max(_POOL, 2 * picks)
        if grid.ranges or len(grid) > size:
            drawn = ({key: grid.draw(key, draws) for key in grid.axes} for _ in range(size))
        else:
            drawn = (grid.point(at) for at in draws.sample(range(len(grid)), len(grid)))
        for point in drawn:
            self.points.setdefault(self.position(point), point)

    def position(self, point: Mapping[str, Any]) -> Position:
        return tuple(self.grid.share(key, point[key]) for key in self.grid.varying)

    def pick(
        self, results: Sequence[tuple[Settings, float | None]], pending: Sequence[Settings]
    ) -> Settings | None:
        """Return any next point, given the earlier picks with and without an outlook."""
        known = {self.position(point): outlook for point, outlook in results}
        waiting = list(map(self.position, pending))
        untried = [at for at in self.points if at not in known and at not in waiting]
        return self.points[untried[next_pick(untried, known, waiting)]] if untried else None
