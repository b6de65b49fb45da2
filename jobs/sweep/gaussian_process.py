"""Judges untried points by the ranks of tried ones."""

from collections.abc import Mapping, Sequence
from typing import Any

Position = Sequence[float]
"""A point's place on each axis, from 0 to 1."""
_OPTIMISM = 1.5  # standard deviations


def positions(points: Sequence[Mapping[str, Any]]) -> list[Position]:
    """Return each point's position, with an axis's values evenly spaced in their order."""
    axes = {}
    for key in points[0]:
        values = sorted({point[key] for point in points})
        axes[key] = {value: at / max(len(values) - 1, 1) for at, value in enumerate(values)}
    return [[axes[key][point[key]] for key in axes] for point in points]


def most_promising(
    ranking: Sequence[Position],
    untried: Sequence[Position],
    pending: Sequence[Position] = (),
) -> list[int]:
    """Return the indices of `untried`, by their expected rank plus some deviations.

    `ranking` has the best first. Little is left to learn near the `pending` points, which are
    being trained, so that points which are picked together differ.
    """
    import numpy as np
    from scipy.stats import norm
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import Matern

    scores = norm.isf((np.arange(len(ranking)) + 0.5) / len(ranking))
    process = GaussianProcessRegressor(Matern(1.0, nu=2.5), alpha=0.05, optimizer=None)
    process.fit(np.array(ranking), scores)
    if pending:  # each is taken to score as expected, which leaves the means as they are
        expected = process.predict(np.array(pending))
        process.fit(np.array([*ranking, *pending]), np.concatenate([scores, expected]))
    mean, deviation = process.predict(np.array(untried), return_std=True)
    # Rounded, so that another machine's last digits break no tie another way.
    return list(np.argsort(-(mean + _OPTIMISM * deviation).round(8), kind="stable").tolist())
