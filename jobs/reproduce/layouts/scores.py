"""Tables 3 and 9: each system's scores."""

from collections.abc import Iterator, Mapping, Sequence

from jobs.reproduce.cells import Cell
from jobs.reproduce.layouts.base import Shown
from jobs.reproduce.layouts.lu_ng import ResultsLayout, both_labels, percent
from jobs.reproduce.lu_ng_published import TABLE3, TABLE9
from jobs.scoring.repeats import Summary

_COLUMNS = {"table3": TABLE3, "table9": TABLE9}


class ScoreLayout(ResultsLayout):
    @property
    def header(self) -> Sequence[str]:
        return ["figures", *_COLUMNS[self.name].values()]

    def show(self, cells: Sequence[Cell]) -> Mapping[str, Shown]:
        """Return both tables, since they show the same trainings."""
        shown = dict(super().show(cells))
        for name in _COLUMNS.keys() - shown.keys() if any(cell.trials for cell in cells) else ():
            shown |= ResultsLayout.show(ScoreLayout(name), cells)
        return shown

    def rows(self, cell: Cell, theirs: Summary) -> Iterator[list[str]]:
        # Where a corpus has no singletons, their recall is not zero: it does not exist.
        ours = {name: figure for name, figure in cell.summary.items() if name in theirs}
        for start, figures in zip(both_labels(cell), (ours, theirs), strict=True):
            yield [*start, *(percent(figures, name) for name in _COLUMNS[self.name])]
