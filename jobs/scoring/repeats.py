"""Scores over repeats."""

import statistics
from collections.abc import Mapping, Sequence

Summary = dict[str, tuple[float, float | None]]


def summarised(repeats: Sequence[Mapping[str, float]]) -> Summary:
    """Return the mean and sample standard deviation of each score that every repeat has."""
    shared = [name for name in (repeats[0] if repeats else ()) if all(name in r for r in repeats)]
    columns = {name: [repeat[name] for repeat in repeats] for name in shared}
    return {
        name: (statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None)
        for name, values in columns.items()
    }


def as_metrics(summary: Summary, prefix: str) -> dict[str, float]:
    """Name scores for MLflow: `PREFIX/NAME`, and `PREFIX/NAME_spread` where there is a spread."""
    metrics = {}
    for name, (mean, spread) in summary.items():
        metrics[f"{prefix}/{name}"] = mean
        if spread is not None:
            metrics[f"{prefix}/{name}_spread"] = spread
    return metrics


def figure(mean: float, spread: float | None, decimals: int = 4, scale: float = 1) -> str:
    shown = [mean] if spread is None else [mean, spread]
    return " ±".join(f"{scale * value:.{decimals}f}" for value in shown)
