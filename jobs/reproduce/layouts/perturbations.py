"""Table 7: each system trained on each perturbed train split, and scored on untouched text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from datamodules.perturbations.kinds import KINDS, RANDOM_KINDS
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import Cell
from jobs.reproduce.layouts.lu_ng import ResultsLayout, change, labels, percent
from jobs.runners.interventions import WORDS_CHANGED
from jobs.scoring.repeats import Summary
from jobs.trials.launch import Launch

_RANDOM_SEEDS = 3
_SHARE = "words_changed"


class PerturbationLayout(ResultsLayout):
    header = ("perturbation", "words", "CoNLL", "change", "MD", "paper: CoNLL", "change", "MD")
    legend = "Words is the share of training words changed, and MD the F1 of mentions."
    every_system = False

    def vary(self, cell: Cell, seeds: int | None) -> None:
        for kind in KINDS:
            cell.vary("perturb", kind, seeds or (_RANDOM_SEEDS if kind in RANDOM_KINDS else 1))

    def analyse(self, cells: Sequence[Cell], launch: Launch, folder: Path) -> None:
        for variant in (variant for cell in cells for variant in cell.variants.values()):
            variant.analyses = {
                trial: {_SHARE: trial.best.metrics[WORDS_CHANGED]}
                for trial in variant.trials
                if trial.best and trial.test
            }

    def published(self, cell: Cell) -> dict[str, float]:
        return super().published(cell) | published.perturbed(self.beside(cell), cell.beside)

    def rows(self, cell: Cell, theirs: Summary) -> Iterator[list[str]]:
        ours = cell.summary
        shares = {name: (mean, None) for name, (mean, _) in ours.items()}  # seeds hardly move them
        for kind in ("", *KINDS):
            prefix = f"{kind}/" if kind else ""
            row = [*labels(cell), kind or "none", percent(shares, prefix + _SHARE)]
            for figures in (ours, theirs):
                conll, mentions = (percent(figures, prefix + n) for n in ("conll", "mentions_f1"))
                row += conll, change(figures, kind), mentions
            yield row
