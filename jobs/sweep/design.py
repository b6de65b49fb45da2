"""Which trials a sweep holds: points of its grid, each trained once or with several repeats."""

import random
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.sweep import budget, halving
from jobs.sweep.budget import Budget
from jobs.sweep.grid import Grid
from jobs.sweep.halving import Candidate, planned_epochs
from jobs.trials.trial import Trial

Scheduler = Literal["grid", "halving", "asha"]
Search = Literal["grid", "optuna"]

MAX_TRIALS = 200_000
BRACKET = 16
"""Under halving, Optuna proposes this many points at a time, and they compete among themselves."""
_FOLDS = 10
_FEW = 9  # points, which keep the order that they were typed in


@dataclass(frozen=True)
class Design:
    """A grid, and how its points are chosen, repeated and scheduled."""

    grid: Grid
    scheduler: Scheduler = "grid"
    samples: int | None = None
    seeds: int = 1
    folds: Sequence[int] = ()
    keep: int = 5
    """How many of the best points keep their models."""
    label: str = ""
    search: Search = "grid"
    ablations: Sequence[tuple[str, Any]] = ()
    """Single changes from the grid's base. With these, the design is no search: see `ablating`."""
    budget: int | None = None
    """The number of whole trainings whose epochs a search may spend."""

    def __post_init__(self) -> None:
        if self.seeds > 1 and "seed" in self.grid.axes:
            raise InputError("seed is given to both --grid and --seeds")
        if self.folds and "fold" not in self.grid.base.flat():
            raise InputError(f"--folds needs LitBank, not {self.grid.base.corpus}")
        if not re.fullmatch(r"[\w.-]{0,64}", self.label, re.ASCII):
            raise InputError("--name takes up to 64 letters, digits, dots, dashes and underscores")
        if self.budget:
            self._check_budget()
        if self.grid.ranges and not self.proposes:
            raise InputError("--range needs --budget, or --search optuna")
        if self.search == "optuna" and not self.samples:
            raise InputError("--search optuna needs --samples, the number of points to try")
        if self.proposes and len(self.folds) > 1:
            flag = "--budget" if self.budget else "--search optuna"
            raise InputError(f"{flag} takes one fold: its choices would see test documents")
        if len(self) > MAX_TRIALS:
            raise InputError(f"{len(self):,} trials are more than {MAX_TRIALS:,}: use --samples")
        self.grid.refuse_idle_axes()
        self.grid.base.updated({"seed": self.grid.base.settings.seed + self.seeds - 1})

    def _check_budget(self) -> None:
        if self.scheduler == "asha" or self.search == "optuna" or self.samples:
            raise InputError(
                "--budget picks and stops the points itself: leave out --scheduler, --search and"
                " --samples"
            )
        if "epochs" in self.grid.varying:
            raise InputError("--budget counts whole trainings, so epochs cannot be an axis")
        if (self.budget or 0) < self.seeds:
            raise InputError(f"--budget must be at least {self.seeds}, one training for each seed")

    def ablating(self, changes: Sequence[tuple[str, Any]]) -> Self:
        """Return the design of the grid's one point, and of each single change from it."""
        if self.scheduler != "grid" or self.proposes or self.samples or len(self.grid) > 1:
            raise InputError(
                "--ablate trains each row in full, and searches nothing: leave out --grid, --range,"
                " --samples, --search, --scheduler and --budget"
            )
        base = self.grid.common()
        changed = list(dict.fromkeys((k, base.updated({k: v}).flat()[k]) for k, v in changes))
        axes = {key: [base.flat()[key]] for key, _ in changed}
        for key, value in changed:
            if key == "seed":
                raise InputError("seed cannot be ablated: use --seeds")
            if key not in base.settings.flat():
                raise InputError(f"{key} cannot be ablated: it changes the corpus, not the system")
            if condition := base.settings.why_ignored(key):
                raise InputError(f"{key} cannot be ablated: with {condition} it has no effect")
            if value == axes[key][0] and key not in base.from_corpus:  # which may yet be raised
                raise InputError(f"--ablate {key}={value} changes nothing: that is its value")
            axes[key].append(value)
        return replace(self, grid=replace(self.grid, base=base, axes=axes), ablations=changed)

    def fitted_to(self, *corpora: Corpus[Any]) -> Self:
        """Fit the span limits to the corpora. An ablation starts from those that `train` uses."""
        if not self.ablations:
            return replace(self, grid=self.grid.fitted_to(*corpora))
        alone = replace(self.grid, axes={}).fitted_to(*corpora)
        return replace(self, grid=alone, ablations=()).ablating(self.ablations)

    def __len__(self) -> int:
        return self.size * self.seeds * max(len(self.folds), 1)

    @property
    def size(self) -> int:
        """The number of points."""
        if self.ablations:
            return 1 + len(self.ablations)
        wanted = self.plan.picks if self.budget else self.samples or len(self.grid)
        return int(min(wanted, self.grid.capacity))

    @property
    def proposes(self) -> bool:
        """Whether its points are chosen as it goes, by the results so far."""
        return self.search == "optuna" or bool(self.budget)

    @property
    def pauses(self) -> bool:
        return self.scheduler == "halving" or bool(self.budget)

    @cached_property
    def plan(self) -> Budget:
        """How each seed's share of `budget` is spent."""
        training = Candidate.of(self.grid.common().settings, {}, lambda _: None)
        return Budget((self.budget or 0) * training.epochs // self.seeds, training)

    @property
    def whole_epochs(self) -> int:
        """The epochs of training every trial to its end."""
        lengths = self.grid.axes.get("epochs", [self.plan.training.epochs])
        return round(len(self) * statistics.fmean(lengths))

    @property
    def epochs(self) -> int:
        """The epochs that it trains, unless trials fail, end by themselves or meet ASHA."""
        if self.budget:
            return min(self.plan.epochs * self.seeds, self.whole_epochs)
        share = self.halving_share if self.scheduler == "halving" else 1
        return round(share * self.whole_epochs)

    @property
    def halving_share(self) -> float:
        """The share of the epochs that halving trains, unless trials fail or end by themselves."""
        step, training = BRACKET if self.search == "optuna" else self.size, self.plan.training
        counts = (min(step, self.size - done) for done in range(0, self.size, step))
        planned = sum(planned_epochs(count, training) for count in counts)
        return planned / (self.size * training.epochs)

    def peak_storage(self, model: int, checkpoint: int, at_once: int) -> int:
        """Return the most bytes of weights that its state holds, with this many trials at once."""
        trials, repeats = len(self), len(self.repeats)
        at_once, kept = min(at_once, trials), trials if self.ablations else self.keep * repeats
        paused = 0
        if self.budget:
            paused = budget.HELD * repeats
        elif self.scheduler == "halving":
            paused = min(halving.HELD, BRACKET if self.search == "optuna" else trials) * repeats
        # While a running trial uploads its weights, its last ones are still there.
        sets = min(paused + at_once, trials) + at_once
        return sets * (model + checkpoint) + min(kept, trials) * model

    @property
    def repeats(self) -> list[dict[str, int]]:
        """What each repeat adds to a point's settings: a fold, a seed, both or nothing."""
        first = self.grid.base.settings.seed
        seeds = [{"seed": first + n} for n in range(self.seeds)] if self.seeds > 1 else [{}]
        folds = [{"fold": fold} for fold in self.folds] or [{}]
        return [fold | seed for fold in folds for seed in seeds]

    def title(self, trial: Trial) -> str:
        repeat = (f"{key}={trial.point[key]}" for key in self.repeats[0])
        parts = f"trial-{trial.number}", self.name_of(trial.point), *repeat
        return " ".join(filter(None, parts))

    def name_of(self, point: Mapping[str, Any]) -> str:
        if not self.ablations:
            return self.grid.label(point)
        changes = (f"{key}={value}" for key, value in self.ablations if point[key] == value)
        return next(changes, self.grid.base.preset)

    def points(self) -> list[dict[str, Any]]:
        """Return each point's settings. Those that a search is yet to choose are empty.

        They are shuffled for ASHA, which would stop nothing while each trial beat the one before.
        """
        if self.proposes:
            return [{} for _ in range(self.size)]
        if self.ablations:
            first = self.grid.point(0)
            return [first, *(first | {key: value} for key, value in self.ablations)]
        places: Sequence[int] = range(len(self.grid))
        if (self.scheduler == "asha" and self.size > _FEW) or self.size < len(self.grid):
            places = random.Random(self.grid.base.settings.seed).sample(places, self.size)
        return [self.grid.point(place) for place in places]


def parse_folds(text: str | None) -> list[int]:
    if text is None:
        return []
    if text.strip().lower() == "all":
        return list(range(_FOLDS))
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= set(map(str, range(_FOLDS))):
        raise InputError(f"--folds takes all, or numbers from 0 to {_FOLDS - 1}, not {text!r}")
    return sorted(set(map(int, names)))
