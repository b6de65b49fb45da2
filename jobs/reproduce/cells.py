"""The trainings behind a paper's tables. A cell is a system on a corpus, over some seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from datamodules.corpus import Corpus
from datamodules.errors import InputError, unknown_name
from datamodules.files.cache import digest
from jobs.runners.spec import TrainingSpec
from jobs.runners.stand_ins import with_stand_ins
from jobs.runners.train import checked_corpus
from jobs.scoring.repeats import Summary, summarised
from jobs.systems import Recipe
from jobs.tracking.run import Run
from jobs.trials.study import Study
from jobs.trials.trial import Trial

_UNFINISHED = "unfinished: run the same command to resume"


@dataclass
class Cell:
    """One system on one corpus, with its trials and what was measured of them."""

    system: str
    beside: str
    """The paper's corpus whose settings it starts from, and whose figures it is shown with."""
    recipe: Recipe
    trials: list[Trial] = field(default_factory=list)
    missing: str = ""
    """Why it cannot be trained here."""
    variants: dict[str, "Cell"] = field(default_factory=dict)
    """The same system, trained again under an oracle or a perturbation, by that one's name."""
    variant: str = ""
    """Its own name among another cell's variants."""
    seeds: int | None = None
    """Its number of seeds, where that is not the table's."""
    analyses: dict[Trial, dict[str, float]] = field(default_factory=dict)
    """What a table measured of each trained model, beyond its scores."""
    unanalysed: str = ""
    """Why that failed."""

    def vary(self, setting: str, name: str, seeds: int | None = None) -> None:
        if self.recipe.flat()[setting] != "none":
            raise InputError(f"this table varies {setting} itself, so --set cannot")
        recipe = self.recipe.updated({setting: name})
        self.variants[name] = Cell(self.system, self.beside, recipe, variant=name, seeds=seeds)

    def measured(self, trial: Trial) -> dict[str, float]:
        return trial.test | self.analyses.get(trial, {})

    @property
    def summary(self) -> Summary:
        """Each figure's mean and spread. A variant's are named `VARIANT/NAME`."""
        own = summarised([self.measured(trial) for trial in self.trials if trial.test])
        return own | {
            f"{name}/{key}": figure
            for name, variant in self.variants.items()
            for key, figure in variant.summary.items()
        }

    @property
    def problem(self) -> str:
        """Why it lacks a score, for any of its seeds or variants."""
        causes = (t.failure or t.untested or _UNFINISHED for t in self.trials if not t.test)
        own = self.missing or next(causes, self.unanalysed)
        others: dict[str, list[str]] = {}
        for name, variant in self.variants.items():
            if variant.problem not in ("", own):
                others.setdefault(variant.problem, []).append(name)
        named = (f"{', '.join(names)}: {cause}" for cause, names in others.items())
        return "; ".join(filter(None, [own, *named]))

    def as_json(self) -> dict[str, Any]:
        return {
            "stand_in": self.recipe.stand_in or None,
            "test": {name: {"mean": m, "spread": s} for name, (m, s) in self.summary.items()},
            "runs": [
                {**t.point, "run": t.run and t.run.id, "test": each.measured(t)}
                | {"variant": each.variant or None}
                for each in with_variants([self])
                for t in each.trials
            ],
            "problem": self.problem or None,
        }


def with_variants(cells: Sequence[Cell]) -> list[Cell]:
    return [each for cell in cells for each in (cell, *cell.variants.values())]


def change_settings(cells: Sequence[Cell], changes: Mapping[str, Any]) -> None:
    """Apply each change to every cell that has that setting."""
    keys = {key for cell in cells for key in cell.recipe.flat()}
    for key in changes:
        if key not in keys:
            raise unknown_name("setting", key, sorted(keys))
    for cell in cells:
        own = cell.recipe.flat()
        cell.recipe = cell.recipe.updated({k: v for k, v in changes.items() if k in own})


class Cells(Study):
    """The trials of some cells that take one number of workers.

    All of a paper's tables share one state, in which a trial is found by its spec. So what any
    table or any choice of systems has trained is kept.
    """

    start_anew = "give another --out or --storage"
    trials: list[Trial]

    def __init__(self, name: str, paper: str, workers: int) -> None:
        self.name, self.paper, self.workers, self.trials = name, paper, workers, []
        self._jobs: dict[Trial, tuple[Cell, Recipe, Corpus[Any]]] = {}
        self._corpora: dict[tuple[str, Any], Corpus[Any]] = {}

    def add(self, cell: Cell, seeds: int) -> None:
        """Give a cell its trials, or raise InputError if it cannot be trained here."""
        source = cell.recipe.corpus, cell.recipe.options
        if source not in self._corpora:
            self._corpora[source] = checked_corpus(cell.recipe, self.workers, test=True)
        cell.recipe.system.resolver_class.check(cell.recipe.settings)
        cell.recipe = with_stand_ins(cell.recipe, corpus := self._corpora[source], self.workers)
        first = cell.recipe.settings.seed
        for seed in range(first, first + (cell.seeds or seeds)):
            trial = Trial(len(self.trials) + 1, {"seed": seed}, row=(cell.system, cell.beside))
            self._jobs[trial] = cell, cell.recipe.updated({"seed": seed}), corpus
            trial.key = digest(self._identity(trial))[:16]
            cell.trials.append(trial)
            self.trials.append(trial)

    def restore(self, stored: Mapping[str, Trial]) -> None:
        keys = {(t.row, t.spec.key): key for key, t in stored.items() if t.spec}
        for trial in self.trials:
            trial.key = keys.get(self._identity(trial), trial.key)

    def title(self, trial: Trial) -> str:
        cell, recipe, corpus = self._jobs[trial]
        chains = recipe.system.task.finds_chains
        name = f"{cell.system} on {corpus.name}" if chains else cell.system
        return ", ".join(filter(None, [name, cell.variant, f"seed {recipe.settings.seed}"]))

    def label(self, trial: Trial) -> str:
        return self.title(trial)

    def recipe(self, trial: Trial) -> Recipe:
        return self._jobs[trial][1]

    def recipes(self) -> list[Recipe]:
        return list(map(self.recipe, self.trials))

    def corpus(self, trial: Trial) -> Corpus[Any]:
        return self._jobs[trial][2]

    def describe(self, parent: Run) -> None:
        parent.log(params={"paper": self.paper})

    def rows(self) -> Mapping[str, Sequence[Trial]]:
        """Return a row for each system, unless the cells differ in corpus or have variants."""
        cells = [job[0] for job in self._jobs.values()]
        if len(self._corpora) > 1 or any(cell.variant for cell in cells):
            return {}
        return {cell.system: cell.trials for cell in cells}

    def _identity(self, trial: Trial) -> tuple[tuple[str, ...], str]:
        spec = TrainingSpec.requested(self.recipe(trial), self.corpus(trial), self.workers)
        return trial.row, spec.key
