"""Rows of repeats as a paper's table: means, spreads, and a test of each against the first."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from datamodules.errors import InputError, unknown_name
from jobs.control.rows import Repeat, Row
from jobs.runners.dev_counts import unpacked_counts
from jobs.scoring.compare import p_text
from jobs.scoring.repeats import Summary, summarised
from jobs.sheet import Sheet
from lightning_modules.metrics.significance import randomise
from lightning_modules.metrics.tallies import Array

LEVEL, SWAPS = 0.05, 10_000
_NOT_PERCENT = ("bias", "log_loss", "best_epoch", "best_log_loss")


@dataclass(frozen=True)
class Line:
    row: Row
    summary: Summary
    p: float | None
    significant: bool


class Comparison:
    """Rows with their means and spreads, each tested against the first."""

    def __init__(self, rows: Sequence[Row], split: str, scores: Sequence[str] = ()) -> None:
        if len({row.system.task_name for row in rows}) > 1:
            raise InputError("these systems do different tasks, so they share no score")
        task, summaries = rows[0].system.task, [_summary(row) for row in rows]
        known = list(dict.fromkeys(name for summary in summaries for name in summary))
        if not known:
            raise InputError(f"nothing here has scores on {split} yet: finish it, or use --split")
        for name in scores:
            if name not in known:
                raise unknown_name("score", name, known)
        self.split, self.tested = split, task.headline[0]
        self.scores = list(dict.fromkeys(scores)) or [n for n in task.headline if n in known]
        chances = [None, *(_p(rows[0], row, self.tested) for row in rows[1:])]
        self.lines = list(map(Line, rows, summaries, chances, _holm(chances)))

    def as_json(self) -> dict[str, Any]:
        rows = [
            {
                "name": line.row.name,
                "runs": len(line.row.repeats),
                "scores": {k: {"mean": m, "spread": s} for k, (m, s) in line.summary.items()},
                "p": line.p,
                "significant": line.significant,
                "stand_ins": dict(line.row.stand_ins),
            }
            for line in self.lines
        ]
        return {"split": self.split, "tested": self.tested, "rows": rows}

    def sheet(self, *, apart: bool = False) -> Sheet:
        """Return the table as text. `apart` gives each number a cell, as a spreadsheet needs."""
        header = ["system", "runs"]
        for name in self.scores:
            header += [name, f"{name}_spread"] if apart else [name]
        if len(self.lines) > 1:
            header += ["p", "significant"] if apart else ["p"]
        rows = [list(self._cells(line, apart))[: len(header)] for line in self.lines]
        return Sheet(f"Scores on {self.split}", header, rows, 1, list(self._notes()))

    def _cells(self, line: Line, apart: bool) -> Iterator[str]:
        yield from (line.row.name, str(len(line.row.repeats)))
        for name in self.scores:
            scale, digits = (1, 3) if name in _NOT_PERCENT else (100, 1)
            mean, spread = (
                "" if value is None else f"{scale * value:.{digits + apart}f}"
                for value in line.summary.get(name, (None, None))
            )
            yield from (mean, spread) if apart else [mean + (spread and f" ±{spread}")]
        if line.p is not None and apart:
            yield from (f"{line.p:.4f}", "yes" if line.significant else "no")
        else:
            yield from ("" if line.p is None else p_text(line.p) + "*" * line.significant, "")

    def _notes(self) -> Iterator[str]:
        rows = [line.row for line in self.lines]
        if any(len(row.repeats) > 1 for row in rows):
            folds = ", or where there are several over folds" * any(
                len(_by_key(row)) > 1 for row in rows
            )
            yield f"Mean and sample standard deviation over runs{folds}."
        if any(line.p is not None for line in self.lines):
            yield (
                f"p is from a paired randomisation test of mean {self.tested} against the first"
                f" row. Significant (*) is at most {LEVEL} after Holm's correction."
            )
        if untested := [line.row.name for line in self.lines[1:] if line.p is None]:
            yield f"Untested, for lack of counts on the same documents: {'; '.join(untested)}."
        if early := [row.name for row in rows if row.unfinished]:
            yield f"From a sweep that is unfinished: {'; '.join(early)}."
        if mixed := [row.name for row in rows if any(one.changed_code for one in row.repeats)]:
            yield f"Resumed under changed training code: {'; '.join(mixed)}."
        shared = [
            i for i in rows[0].stand_ins.items() if all(i in r.stand_ins.items() for r in rows)
        ]
        if shared:
            yield f"Stand-in: {', '.join(f'{key}={value}' for key, value in shared)}."
        for row in rows:
            named = (f"{k}={v}" for k, v in row.stand_ins.items() if (k, v) not in shared)
            if own := ", ".join(text for text in named if text != row.change):
                yield f"Stand-in for {row.name}: {own}."


def _by_key(row: Row) -> dict[str, list[Repeat]]:
    folds = defaultdict(list)
    for repeat in row.repeats:
        folds[repeat.key].append(repeat)
    return folds


def _summary(row: Row) -> Summary:
    """Return means and spreads: over the folds' means if there are several, as a sweep does."""
    folds = [summarised([repeat.scores for repeat in fold]) for fold in _by_key(row).values()]
    if len(folds) == 1:
        return folds[0]
    return summarised([{name: mean for name, (mean, _) in fold.items()} for fold in folds])


def _p(first: Row, second: Row, score: str) -> float | None:
    """Return p, with a document swapped in all runs at once. For one run it is `compare`'s."""
    ours, theirs = _by_key(first), _by_key(second)
    counts = {r.counts: unpacked_counts(r.counts) for r in (*first.repeats, *second.repeats)}
    known = {text: tally for text, tally in counts.items() if tally is not None}
    if not ours or ours.keys() != theirs.keys() or len(known) < len(counts):
        return None
    # Each run is repeated until both rows have as many in every fold, which changes no mean.
    runs = math.lcm(*map(len, (*ours.values(), *theirs.values())))
    width = min(tally.shape[1] for tally in known.values())

    def side_by_side(folds: dict[str, list[Repeat]]) -> Array:
        """Return [units of all folds, folds * runs * width], with zeros in other folds' columns."""
        from scipy.linalg import block_diag

        repeated = (folds[key] * (runs // len(folds[key])) for key in ours)
        blocks = (np.hstack([known[r.counts][:, :width] for r in fold]) for fold in repeated)
        tally: Array = block_diag(*blocks)
        return tally

    def mean_score(totals: Array) -> dict[str, Any]:
        each = np.split(totals, len(totals) // width)
        return {score: np.mean([first.system.task.objective(t, score) for t in each], axis=0)}

    return randomise(side_by_side(ours), side_by_side(theirs), mean_score, SWAPS).p[score]


def _holm(chances: Sequence[float | None]) -> list[bool]:
    ordered, highest = sorted(p for p in chances if p is not None), -1.0
    for place, p in enumerate(ordered):
        if p * (len(ordered) - place) > LEVEL:
            break
        highest = p
    return [p is not None and p <= highest for p in chances]
