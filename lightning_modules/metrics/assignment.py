"""The best one-to-one alignment of chains or mentions, in little memory even for a book."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import fsum

Weights = Mapping[tuple[int, int], float]
MAX_DENSE_CELLS = 1_000_000


def best_assignment(weights: Weights) -> float:
    """The greatest total of positive (row, column) weights that uses no row or column twice."""
    return fsum(_solve(component) for component in _components(weights))


def best_pairs(weights: Weights, height: int, width: int) -> list[tuple[int, int]]:
    """The cells that give `best_assignment`'s total.

    A tie falls as SciPy has it on the whole matrix, which is the CorefUD scorer's way, unless the
    matrix is too large: then each component is solved alone.
    """
    if len(weights) == len({row for row, _ in weights}) == len({column for _, column in weights}):
        return list(weights)
    if height * width <= MAX_DENSE_CELLS:
        return _dense_pairs(weights, range(height), range(width))
    return [
        pair
        for part in _components(weights)
        for pair in _dense_pairs(part, sorted({r for r, _ in part}), sorted({c for _, c in part}))
    ]


def _dense_pairs(
    weights: Weights, rows: Sequence[int], columns: Sequence[int]
) -> list[tuple[int, int]]:
    import numpy as np
    from scipy.optimize import linear_sum_assignment

    cells = np.array(list(weights))  # [cells, 2]
    dense = np.zeros((len(rows), len(columns)))
    places = np.searchsorted(rows, cells[:, 0]), np.searchsorted(columns, cells[:, 1])
    dense[places] = list(weights.values())
    chosen = zip(*linear_sum_assignment(-dense), strict=True)
    return [(rows[row], columns[column]) for row, column in chosen if dense[row, column]]


def _components(weights: Weights) -> Iterator[Weights]:
    """Groups of cells that share no row and no column with another group."""
    columns_of, rows_of = defaultdict(list), defaultdict(list)
    for row, column in weights:
        columns_of[row].append(column)
        rows_of[column].append(row)
    for first in list(columns_of):
        component, pending = {}, [first]
        while pending:
            row = pending.pop()
            for column in columns_of.pop(row, ()):
                component[row, column] = weights[row, column]
                pending += rows_of.pop(column, ())
        if component:
            yield component


def _solve(weights: Weights) -> float:
    row_ids, column_ids = zip(*weights, strict=True)
    height, width = len(set(row_ids)), len(set(column_ids))
    if height == 1 or width == 1:
        return max(weights.values())
    # Imported here: most components end above, and scipy would double `score`'s start-up.
    import numpy as np
    from scipy.optimize import linear_sum_assignment
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in (row_ids, column_ids))
    values = np.fromiter(weights.values(), float)
    if height * width <= MAX_DENSE_CELLS:
        dense = np.zeros((height, width))
        dense[rows, columns] = values
        return fsum(dense[linear_sum_assignment(dense, maximize=True)])
    # The sparse solver matches every row, so each gets a spare column that is worth nothing.
    # It reads a zero as no edge, so every weight is raised by one.
    spare = np.arange(height)
    raised = np.r_[values + 1, np.ones(height)]
    graph = coo_array((raised, (np.r_[rows, spare], np.r_[columns, width + spare]))).tocsr()
    partner = min_weight_full_bipartite_matching(graph, maximize=True)[1]
    return fsum(values[partner[rows] == columns])
