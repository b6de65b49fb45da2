"""How often `compare` and a sweep's verdicts are wrong: `python -m benchmarks.calibration`.

LitBank and GAP are downloaded if they are not under $COREFGRID_DATA.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import typer

from benchmarks.simulated import Population, chain_population, gap_population, systems
from datamodules.corpora import load_corpus
from datamodules.corpora.gap import GapOptions, load_gap
from jobs.sweep.standings import SWAPS
from lightning_modules.metrics.many_systems import behind_the_best, deficits
from lightning_modules.metrics.significance import Metrics, bootstrap, randomise
from lightning_modules.metrics.tallies import (
    CONLL_COUNTS,
    Array,
    chain_metrics,
    chain_totals,
    gap_metrics,
    gap_totals,
)

LEVEL = 0.05
FIGURES = ("false alarms", "power", "covers score", "covers difference")
GRIDS = {12: 1, 225: 4, 4320: 20}
"""Each grid's number of points, and how many times fewer runs it gets."""
Objective = Callable[[Array], Array]


def rates(
    population: Population, metrics: Metrics, units: int, runs: int, resamples: int
) -> dict[str, list[float]]:
    """Each score's `FIGURES`."""
    rng, hits = np.random.default_rng(units), Counter[tuple[str, str]]()
    truths = population.truths(metrics)
    for seed in range(runs):
        equal, unequal = (population.draw(units, rng, equal=same) for same in (True, False))
        for figure, pair in zip(FIGURES[:2], (equal, unequal), strict=True):
            for name, p in randomise(*pair, metrics, resamples, seed).p.items():
                hits[name, figure] += p is not None and p <= LEVEL
        for name, sides in bootstrap(*unequal, metrics, resamples, 1 - LEVEL, seed).items():
            weak, strong = truths[name]
            for figure, side, truth in zip(
                FIGURES[2:], sides[::2], (weak, strong - weak), strict=True
            ):
                low, high = side.interval or (np.inf, np.inf)
                hits[name, figure] += bool(low <= truth <= high)
    return {name: [hits[name, figure] / runs for figure in FIGURES] for name in truths}


def called_behind(tallies: Array, objective: Objective) -> Array:
    """Mark each point that a sweep would call behind. `tallies` is [points, units, counts]."""
    best = tallies[objective(tallies.sum(axis=1).T).argmax()]
    return (behind_the_best(deficits(best, tallies, objective), SWAPS) <= LEVEL).astype(float)


def grid_rates(
    levels: Sequence[Array], objective: Objective, points: int, runs: int
) -> list[float]:
    """The share called behind: of equal points, and of each level in a grid with all of them.

    A level is a system's outputs, as in a `Population`, and the best is first.
    """
    rng, share, found = np.random.default_rng(points), points // len(levels), []
    for _ in range(runs):
        equal = systems(levels[0], points, rng)
        mixed = np.concatenate([systems(level, share, rng) for level in levels])
        by_level = called_behind(mixed, objective).reshape(len(levels), share).mean(axis=1)
        found.append([called_behind(equal, objective).mean(), *by_level])
    return list(np.mean(found, axis=0))


def sweeps(runs: int) -> None:
    litbank, gap = load_corpus("litbank").split("dev"), load_gap("gap", GapOptions()).split("dev")
    chains = chain_population(litbank, errors=(0.1, 0.09), outputs=30)
    poor = chain_population(litbank, errors=(0.115, 0.14), outputs=30)
    answers = gap_population(gap, (2.0, 2.2), outputs=30)
    worst = gap_population(gap, (1.8, 1.6), outputs=30)
    cases: list[tuple[str, list[Array], Objective, int]] = [
        (
            "LitBank's dev, CoNLL",
            [x[..., :CONLL_COUNTS] for x in (chains.strong, chains.weak, poor.weak, poor.strong)],
            lambda totals: np.asarray(chain_totals(totals).conll),
            runs,
        ),
        (
            "GAP's dev, log loss",
            [answers.strong, answers.weak, worst.weak, worst.strong],
            lambda totals: -np.asarray(gap_totals(totals).log_loss),
            runs // 5,
        ),
    ]
    for title, levels, objective, most in cases:
        best, *others = (objective(level.sum(axis=(0, 1))[:, None])[0] for level in levels)
        headings = ["all equal", "mixed: best", *(f"{best - other:.3f} worse" for other in others)]
        print(f"{title:28}" + "".join(f"{heading:>14}" for heading in headings))
        for points, fewer in GRIDS.items():
            found = grid_rates(levels, objective, points, times := max(most // fewer, 1))
            label = f"{points:,} points, {times:,} runs"
            print(f"  {label:26}" + "".join(f"{rate:14.1%}" for rate in found), flush=True)


def pairs(runs: int, resamples: int) -> None:
    litbank = [document for split in load_corpus("litbank").splits.values() for document in split]
    chains = chain_population(litbank, errors=(0.1, 0.09), outputs=10)
    gap = gap_population(load_gap("gap", GapOptions()).split("train"), (2.0, 2.2), outputs=10)
    cases = (
        ("LitBank", chains, chain_metrics, 10, ["conll"]),
        ("LitBank", chains, chain_metrics, 100, ["conll"]),
        ("GAP", gap, gap_metrics, 454, ["f1", "log_loss"]),
    )
    for corpus, population, metrics, units, shown in cases:
        found = rates(population, metrics, units, runs, resamples)
        print(f"{f'{corpus}, {units} units':24}" + "".join(f"{name:>19}" for name in FIGURES))
        table = np.array(list(found.values()))
        rows = {name: found[name] for name in shown}
        rows |= {"least of any score": table.min(0).tolist(), "most": table.max(0).tolist()}
        for name, row in rows.items():
            print(f"  {name:22}" + "".join(f"{rate:19.1%}" for rate in row))
        for name in shown:
            weak, strong = population.truths(metrics)[name]
            print(f"  true {name}: {weak:.4f} and {strong:.4f}", flush=True)


def report(
    runs: int = 2000, resamples: int = 2000, only: Literal["compare", "sweeps"] | None = None
) -> None:
    if only != "sweeps":
        pairs(runs, resamples)
    if only != "compare":
        sweeps(runs)


if __name__ == "__main__":
    typer.run(report)
