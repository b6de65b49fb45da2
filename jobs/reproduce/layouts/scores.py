"""Tables 3 and 9: each system's scores."""

from collections.abc import Iterator, Mapping

from jobs.reproduce.cells import Cell
from jobs.reproduce.layouts.base import Layout, both_labels, percent
from jobs.scoring.repeats import Summary


class ScoreLayout(Layout):
    def __init__(self, columns: Mapping[str, str]) -> None:
        self.columns, self.header = columns, ["figures", *columns.values()]

    def rows(self, cell: Cell, theirs: Summary) -> Iterator[list[str]]:
        # Where a corpus has no singletons, their recall is not zero: it does not exist.
        ours = {name: figure for name, figure in cell.summary.items() if name in theirs}
        for start, figures in zip(both_labels(cell), (ours, theirs), strict=True):
            yield [*start, *(percent(figures, name) for name in self.columns)]
