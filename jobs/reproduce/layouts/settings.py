"""Table 2: each system's tuned settings. It trains nothing."""

import math
from collections.abc import Mapping, Sequence

from jobs.presets import lstm, ranker, span
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import Cell
from jobs.reproduce.layouts.base import Shown
from jobs.reproduce.layouts.lu_ng import LuNgLayout, entry, labels, notes
from jobs.sheet import Sheet

_GRIDS: dict[str, Mapping[str, list[float]]] = {"span": span.GRID, "stanford": ranker.GRID}
_LEGEND = (
    "A value is the paper's unless that is given beside it. `corefgrid presets NAME` and --json"
    " also show the settings that the paper did not tune."
)


class SettingsLayout(LuNgLayout):
    trains = False

    def trainings(self, cell: Cell) -> int:
        """Return the size of the search that chose a cell's settings."""
        grid = _GRIDS.get(cell.recipe.system.name, lstm.GRID)
        return math.prod(map(len, grid.values()))

    def show(self, cells: Sequence[Cell]) -> Mapping[str, Shown]:
        rows, entries = [], []
        for cell in cells:
            ours, theirs = cell.recipe.flat(), published.settings(cell.system, cell.beside)
            shown = {
                key: f"{ours[key]:g}" + ("" if ours[key] == value else f" (paper: {value:g})")
                for key, value in theirs.items()
            }
            rows.append([*labels(cell), *(shown.get(key, "") for key in published.TUNED)])
            entries.append(entry(cell) | {"settings": ours, "published": theirs})
        header = ["corpus", "system", *published.TUNED]
        epochs = sum(self.trainings(cell) * cell.recipe.settings.epochs for cell in cells)
        cost = (
            f"The searches for these settings take {sum(map(self.trainings, cells)):,} trainings of"
            f" {epochs:,} epochs in all; --estimate gives the hours. A script of tune/ runs one,"
            " and its --budget spends a part of that."
        )
        sheet = Sheet(self.title, header, rows, 2, [_LEGEND, cost, *notes(cells)])
        return {self.name: (sheet, {"cells": entries})}
