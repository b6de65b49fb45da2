"""The trainings behind Lu and Ng's tables: a system on a corpus. The tables share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from datamodules.corpus import Corpus
from datamodules.errors import InputError, unknown_name
from datamodules.files.cache import digest
from jobs.presets import find_preset
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.study import TableStudy, with_own_changes
from jobs.reproduce.table import why_unscored
from jobs.runners.identity import annotation, identity
from jobs.runners.stand_ins import with_stand_ins
from jobs.runners.train import checked_corpus
from jobs.scoring.repeats import Summary, summarised
from jobs.systems import Recipe
from jobs.trials.study import Trial

_NEAREST = "ace"  # to a corpus that is not the paper's: it has singletons, as most open ones do
_ON_LITBANK = {
    "stanford": "stanford-litbank",
    "glove": "glove-litbank",
    "spanbert-base": "small-litbank",
}
_SMALLER = {"glove": "elmo", "spanbert-base": "spanbert-large"}


@dataclass
class Cell:
    system: str
    beside: str
    """The paper's corpus whose settings it starts from, and whose figures it is shown with."""
    recipe: Recipe
    trials: list[Trial] = field(default_factory=list)
    missing: str = ""
    variants: dict[str, "Cell"] = field(default_factory=dict)
    """The same system, trained again under an oracle or a perturbation, by that one's name."""
    variant: str = ""
    """Its own name among another cell's variants."""
    seeds: int | None = None
    """Where it takes another number of them than the table."""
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
        """A variant's figures are named `VARIANT/NAME`."""
        own = summarised([self.measured(trial) for trial in self.trials if trial.test])
        return own | {
            f"{name}/{key}": figure
            for name, variant in self.variants.items()
            for key, figure in variant.summary.items()
        }

    @property
    def problem(self) -> str:
        """Why it lacks a score, for any of its seeds or variants."""
        own = self.missing or why_unscored(self.trials) or self.unanalysed
        others: dict[str, list[str]] = {}
        for name, variant in self.variants.items():
            if variant.problem not in ("", own):
                others.setdefault(variant.problem, []).append(name)
        named = (f"{', '.join(names)}: {cause}" for cause, names in others.items())
        return "; ".join(filter(None, [own, *named]))


def with_variants(cells: Sequence[Cell]) -> list[Cell]:
    return [each for cell in cells for each in (cell, *cell.variants.values())]


def plan_cells(
    only: Sequence[str], corpus: str | None, changes: Mapping[str, Any], paper_settings: bool
) -> list[Cell]:
    """A change applies to each cell that has that setting."""
    chosen = [name.lower() for name in only]
    presets = [f"{system}-{name}" for system in published.SYSTEMS for name in published.CORPORA]
    for name in chosen:
        if name not in published.SYSTEMS and (corpus or name not in presets):
            raise unknown_name("system", name, [*published.SYSTEMS, *presets * (not corpus)])
    cells = [
        _cell(system, name, paper_settings)
        for name in ([corpus] if corpus else published.CORPORA)
        for system in published.SYSTEMS
        if not chosen or {system, f"{system}-{name}"} & set(chosen)
    ]
    recipes = with_own_changes([cell.recipe for cell in cells], changes)
    for cell, recipe in zip(cells, recipes, strict=True):
        cell.recipe = recipe
    return cells


def analysed_systems(corpus: str | None, paper_settings: bool) -> list[str]:
    """Those of Tables 5 and 7, or on LitBank the nearest that have laptop presets."""
    return list(_SMALLER if corpus == "litbank" and not paper_settings else published.ANALYSED)


def analysed_beside(system: str) -> str:
    """The system of Tables 5 and 7 that is most like this one."""
    return system if system in published.ANALYSED else _SMALLER.get(system, "elmo")


def _cell(system: str, corpus: str, paper_settings: bool) -> Cell:
    beside = corpus if corpus in published.CORPORA else _NEAREST
    recipe = find_preset(f"{system}-{beside}").updated({}, corpus)
    if corpus == "litbank" and system in _ON_LITBANK and not paper_settings:
        small = find_preset(_ON_LITBANK[system])
        recipe = replace(recipe.updated(small.settings.flat()), preset=small.preset)
    return Cell(system, beside, recipe)


class Cells(TableStudy):
    """One state for all, so a cell that any table or any choice of systems trained is kept."""

    name, paper = "lu-ng", "Lu and Ng (2020)"

    def __init__(self, cells: Sequence[Cell], seeds: int, workers: int) -> None:
        super().__init__(workers)
        corpora: dict[tuple[str, Any], Corpus[Any]] = {}
        for cell in with_variants(cells):
            source = cell.recipe.corpus, cell.recipe.options
            try:
                if source not in corpora:
                    corpora[source] = checked_corpus(cell.recipe, workers, test=True)
                cell.recipe.system.resolver_class.check(cell.recipe.settings)
            except InputError as error:
                cell.missing = str(error)
                continue
            cell.recipe = with_stand_ins(cell.recipe, corpora[source], workers)
            first = cell.recipe.settings.seed
            for seed in range(first, first + (cell.seeds or seeds)):
                recipe, corpus = cell.recipe.updated({"seed": seed}), corpora[source]
                job = cell.system, identity(recipe), corpus.fingerprint, corpus.singletons, workers
                key = digest(job, cell.beside, *annotation(corpus, recipe.flat().values()))[:16]
                parts = f"{cell.system} on {corpus.name}", cell.variant, f"seed {seed}"
                cell.trials.append(self.add(key, ", ".join(filter(None, parts)), recipe, corpus))
