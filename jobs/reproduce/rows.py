"""The trainings behind GAP's table: each row's preset, over several seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from datamodules.errors import unknown_name
from datamodules.files.cache import digest
from jobs.presets import find_preset
from jobs.reproduce.finished import finished_earlier
from jobs.reproduce.study import TableStudy, with_own_changes
from jobs.reproduce.table import PaperTable, Row, RowResult
from jobs.runners.identity import identity
from jobs.runners.stand_ins import with_stand_ins
from jobs.runners.train import checked_corpus
from jobs.systems import Recipe
from jobs.trials.study import Trial


def plan(
    table: PaperTable, only: Sequence[str], changes: Mapping[str, Any], corpus: str | None
) -> list[RowResult]:
    """The chosen rows, with no result yet."""
    presets = [row.preset for row in table.rows]
    for name in only:
        if name not in presets:
            raise unknown_name("row", name, presets)
    rows = [row for row in table.rows if row.preset in (only or presets)]
    recipes = [find_preset(row.preset).updated({}, corpus) for row in rows]
    return list(map(RowResult, rows, with_own_changes(recipes, changes)))


class Rows(TableStudy):
    """Those that take one number of workers. All of a table's rows share one state."""

    paper = "Payan et al."

    def __init__(
        self, name: str, results: Sequence[RowResult], seeds: int, workers: int, out: Path
    ) -> None:
        super().__init__(workers)
        self.name, self.results = name, results
        for result in results:
            corpus = checked_corpus(result.recipe, workers, test=True)
            result.recipe.system.resolver_class.check(result.recipe.settings)
            result.recipe = with_stand_ins(result.recipe, corpus, workers)
            for recipe in _seeded(result.row, result.recipe, seeds):
                if earlier := finished_earlier(out / name, recipe, corpus, workers):
                    trial, files = earlier
                    result.files[trial] = files
                else:
                    trial = self._add(recipe, corpus)
                result.trials.append(trial)

    def rows(self) -> Mapping[str, Sequence[Trial]]:
        return {r.row.preset: [t for t in r.trials if t in self.trials] for r in self.results}

    def _add(self, recipe: Recipe, corpus: Corpus[Any]) -> Trial:
        key = digest(recipe.preset, identity(recipe), corpus.fingerprint, self.workers)[:16]
        return self.add(key, f"{recipe.preset}, seed {recipe.settings.seed}", recipe, corpus)


def _seeded(row: Row, recipe: Recipe, seeds: int) -> list[Recipe]:
    first = recipe.settings.seed
    return [recipe.updated({"seed": first + n}) for n in range(seeds if row.seeded else 1)]
