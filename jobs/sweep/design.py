"""Which trials a sweep holds: points of its grid, each trained once or with several repeats."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from datamodules.errors import InputError
from jobs.sweep.grid import Grid
from jobs.trials.study import Trial

MAX_TRIALS = 200_000
_FOLDS = 10
_FEW = 9  # points, which keep the order that they were typed in


@dataclass(frozen=True)
class Design:
    grid: Grid
    asha: bool = False
    samples: int | None = None
    seeds: int = 1
    folds: Sequence[int] = ()
    keep: int = 5
    """How many of the best points keep their models."""
    label: str = ""

    def __post_init__(self) -> None:
        if self.seeds > 1 and "seed" in self.grid.axes:
            raise InputError("seed is given to both --grid and --seeds")
        if self.folds and "fold" not in self.grid.base.flat():
            raise InputError(f"--folds needs LitBank, not {self.grid.base.corpus}")
        if not re.fullmatch(r"[\w.-]{0,64}", self.label, re.ASCII):
            raise InputError("--name takes up to 64 letters, digits, dots, dashes and underscores")
        if len(self) > MAX_TRIALS:
            raise InputError(f"{len(self):,} trials are more than {MAX_TRIALS:,}: use --samples")
        self.grid.base.updated({"seed": self.grid.base.settings.seed + self.seeds - 1})

    def __len__(self) -> int:
        return self.size * self.seeds * max(len(self.folds), 1)

    @property
    def size(self) -> int:
        """In points."""
        return min(self.samples or len(self.grid), len(self.grid))

    @property
    def repeats(self) -> list[dict[str, int]]:
        """What each adds to a point's settings."""
        first = self.grid.base.settings.seed
        seeds = [{"seed": first + n} for n in range(self.seeds)] if self.seeds > 1 else [{}]
        folds = [{"fold": fold} for fold in self.folds] or [{}]
        return [fold | seed for fold in folds for seed in seeds]

    def title(self, trial: Trial) -> str:
        repeat = (f"{key}={trial.point[key]}" for key in self.repeats[0])
        parts = f"trial-{trial.number}", self.grid.label(trial.point), *repeat
        return " ".join(filter(None, parts))

    def points(self) -> list[dict[str, Any]]:
        """Shuffled for ASHA, which would stop nothing while each trial beat the one before."""
        places: Sequence[int] = range(len(self.grid))
        if (self.asha and self.size > _FEW) or self.size < len(self.grid):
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
