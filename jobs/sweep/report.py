"""What won, and why: a sweep's leaderboard as a spreadsheet, and as a page with its reasons."""

import csv
import io
import os
import shlex
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from datamodules.files.pages import template
from datamodules.formats.gap_table import as_text
from jobs import analysis
from jobs.analysis.subject import without_folders
from jobs.presets import PRESETS
from jobs.redaction import redacted
from jobs.runners.outputs import write_text
from jobs.scoring.repeats import figure
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid, Range
from jobs.sweep.results import Outcome, Point, Standing
from jobs.systems import Recipe

PAGE, LEADERBOARD = "report.html", "leaderboard.csv"
ANALYSIS = f"report/{analysis.PAGE}"
_ROWS, _CURVES, _NAMED_CURVES = 100, 200, 6
_THIRDS = ("lowest third", "middle third", "highest third")
_GREY = "#bbbbbb"
_IN_TABLE2 = ("ace", "ontonotes", "kbp")


def write_report(design: Design, name: str, workers: int, outcome: Outcome, folder: Path) -> None:
    grid, points, winner = design.grid, outcome.points, outcome.ranking[0]
    recipe, preset = grid.recipe(winner.point), PRESETS.get(grid.base.preset, grid.base)
    page = template("jobs.sweep", PAGE).render(
        name=name,
        design=design,
        grid=grid,
        system=grid.base.system,
        outcome=outcome,
        names=outcome.headline(grid.base.system),
        figure=figure,
        rows=points[:_ROWS],
        stand_in=replace(recipe, stand_ins={**outcome.stand_ins, **recipe.stand_ins}).stand_in,
        source="Table 2" if preset.corpus in _IN_TABLE2 else "the preset",
        settings=[(key, winner.point[key], preset.flat()[key]) for key in grid.axes],
        command=rerun_command(recipe, preset, workers, test=not outcome.folds),
        effects=[] if design.ablations else effects(grid, points),
        curves=_curves(grid, outcome),
        legend=_legend(grid, points),
        analysis=ANALYSIS,
        analysed=outcome.evaluation and (folder / ANALYSIS).is_file(),
    )
    tried = (value for point in points for value in point.settings.values())
    page = without_folders(page, [recipe.corpus, *recipe.flat().values(), *tried])
    write_text(folder / PAGE, redacted(page))
    write_leaderboard(grid, outcome, folder)


def write_leaderboard(grid: Grid, outcome: Outcome, folder: Path) -> None:
    rows = _leaderboard(grid.varying, outcome.headline(grid.base.system), outcome)
    csv.writer(text := io.StringIO()).writerows(rows)
    write_text(folder / LEADERBOARD, text.getvalue())


def rerun_command(recipe: Recipe, preset: Recipe, workers: int, *, test: bool) -> str:
    words = ["corefgrid", "train", recipe.preset]
    if recipe.corpus != preset.corpus:
        words += ["--corpus", _nearby(recipe.corpus)]
    for key, value in recipe.flat().items():
        if value != preset.flat()[key]:
            words += ["--set", f"{key}={_nearby(str(value))}"]
    if workers > 1:
        words += ["--workers", str(workers)]
    return shlex.join([*words, "--test"] if test else words)


def _nearby(value: str) -> str:
    """Make a path relative if it is under the working folder, so that a page can show it whole."""
    here = f"{Path.cwd()}{os.sep}"
    return f".{os.sep}{value.removeprefix(here)}" if value.startswith(here) else value


def effects(grid: Grid, points: Sequence[Point]) -> list[dict[str, Any]]:
    """Return the objective over the points with each value of each axis, the strongest first."""
    objective, axes = grid.base.system.objective, []
    scored = [(point.settings, point.mean(objective)) for point in points]
    for key in grid.varying:
        rows: list[dict[str, Any]] = []
        span = grid.ranges.get(key)
        levels = [(_third(span, at[key]) if span else at[key], score) for at, score in scored]
        for value in _THIRDS if span else grid.axes[key]:
            if scores := [score for level, score in levels if level == value]:
                mean, best = (
                    statistics.fmean(scores),
                    (min if grid.base.system.minimise else max)(scores),
                )
                rows.append({"value": value, "points": len(scores), "mean": mean, "best": best})
        means = [row["mean"] for row in rows]
        axes.append({"key": key, "rows": rows, "range": max(means) - min(means)})
    return sorted(axes, key=lambda axis: -axis["range"])


def _third(span: Range, value: float) -> str:
    return _THIRDS[min(int(3 * span.share(value)), 2)]


def _leaderboard(keys: Sequence[str], names: Sequence[str], outcome: Outcome) -> list[Any]:
    scores = [f"dev/{name}{suffix}" for name in names for suffix in ("", "_spread")]
    rest = "best_epoch", "stopped_early", "runs", *Standing().as_json()
    rows: list[Any] = [["rank", "trials", *keys, *scores, *rest]]
    for rank, point in enumerate(outcome.points, start=1):
        dev, trials = point.summary("dev"), point.succeeded
        values = (point.settings[key] for key in keys)
        rows.append(
            [
                rank,
                " ".join(str(trial.number) for trial in trials),
                *(as_text(redacted(v)) if isinstance(v, str) else v for v in values),
                *(number for name in names for number in dev.get(name, (None, None))),
                f"{dev['best_epoch'][0]:g}",
                sum(trial.stopped_early for trial in trials),
                " ".join(trial.run.id for trial in trials if trial.run),
                *outcome.standing(point).as_json().values(),
            ]
        )
    return rows


def _curves(grid: Grid, outcome: Outcome) -> dict[str, str]:
    from matplotlib.ticker import MaxNLocator

    from jobs.analysis.figures import colour, inline, new_axes

    figures = {}
    for metric in (f"dev/{grid.base.system.objective}", "train/loss"):
        if metric not in outcome.ranking[0].history[0]["metrics"]:
            continue
        axes = new_axes(width=4.6)
        shown = outcome.points[: max(_CURVES // len(outcome.points[0].trials), _NAMED_CURVES + 1)]
        for place, trial in ((at, t) for at, point in enumerate(shown) for t in point.succeeded):
            values = [epoch["metrics"].get(metric) for epoch in trial.history]
            style: dict[str, Any] = {"color": _GREY, "linewidth": 0.6, "zorder": 1}
            if place < _NAMED_CURVES:
                style = {"color": colour(place), "zorder": 2 + _NAMED_CURVES - place}
            axes.plot(range(1, len(values) + 1), values, marker=".", markersize=3, **style)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(xlabel="epoch", ylabel=metric)
        figures[metric] = inline(axes)
    return figures


def _legend(grid: Grid, points: Sequence[Point]) -> list[tuple[str, str]]:
    """Return each colour and its text. They stand beside the figures, where text can wrap."""
    from jobs.analysis.figures import colour

    entries = []
    for place, point in enumerate(points[:_NAMED_CURVES]):
        trials = "trial" + "s" * (len(point.succeeded) > 1) + f" {point.numbers()}"
        label = grid.label(point.settings)
        entries.append((colour(place), f"{label} ({trials})" if label else trials))
    return entries + [(_GREY, "the next best points")] * (len(points) > _NAMED_CURVES)
