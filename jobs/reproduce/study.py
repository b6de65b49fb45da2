"""What both papers' tables share: trials that each have their own system and corpus."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

from datamodules.corpus import Corpus
from datamodules.errors import unknown_name
from jobs.cluster.job_files import local_paths
from jobs.systems import Recipe
from jobs.tracking.run import Run
from jobs.trials.study import Study, Trial


def with_own_changes(recipes: Sequence[Recipe], changes: Mapping[str, Any]) -> list[Recipe]:
    """A change applies to each recipe that has that setting."""
    keys = {key for recipe in recipes for key in recipe.flat()}
    for key in changes:
        if key not in keys:
            raise unknown_name("setting", key, sorted(keys))
    return [r.updated({k: v for k, v in changes.items() if k in r.flat()}) for r in recipes]


class TableStudy(Study):
    """A trial's key follows from what it trains, so any choice of rows finds the earlier ones."""

    paper: ClassVar[str]
    start_anew = "--out or --storage"
    trials: list[Trial]

    def __init__(self, workers: int) -> None:
        self.workers, self.trials = workers, []
        self._jobs: dict[str, tuple[str, Recipe, Corpus[Any]]] = {}

    def add(self, key: str, title: str, recipe: Recipe, corpus: Corpus[Any]) -> Trial:
        self._jobs[key] = title, recipe, corpus
        self.trials.append(Trial(len(self._jobs), {"seed": recipe.settings.seed}, key=key))
        return self.trials[-1]

    def title(self, trial: Trial) -> str:
        return self._jobs[trial.key][0]

    def recipe(self, trial: Trial) -> Recipe:
        return self._jobs[trial.key][1]

    def corpus(self, trial: Trial) -> Corpus[Any]:
        return self._jobs[trial.key][2]

    def recipes(self, trials: Iterable[Trial]) -> list[Recipe]:
        return [self.recipe(trial) for trial in trials]

    def settings(self) -> dict[str, str]:
        """Each system's defaults that are in use. Any other value is in a trial's key."""
        return {
            f"{recipe.system.name}'s {key}": str(value)
            for recipe in self.recipes(self.trials)
            for key, value in recipe.settings.flat().items()
            & recipe.system.settings().flat().items()
        }

    def label(self, trial: Trial) -> str:
        return self.title(trial)

    def paths(self) -> Iterable[str]:
        return {path for t in self.trials for path in local_paths(self.recipe(t).settings).values()}

    def describe(self, parent: Run) -> None:
        parent.log(params={"paper": self.paper})
