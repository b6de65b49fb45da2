"""The gap between WinoBias's pro- and anti-stereotyped halves (Zhao et al. 2018)."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from rich.table import Table

from datamodules.chains import without_repeats
from datamodules.corpora.winobias import Halves
from datamodules.document import Document
from lightning_modules.metrics.chains import ChainScores

TITLES = {"conll": "CoNLL", "accuracy": "accuracy"}
SWAPS = 10_000


@dataclass(frozen=True)
class Contrast:
    """One measure on the two halves of one type."""

    pro: float
    anti: float
    average: float
    gap: float
    """Above zero where the stereotype helps."""
    p: float
    """How often swapping twins at random gives as wide a gap, either way."""


@dataclass(frozen=True)
class WinoBiasScores(ChainScores):
    """The usual scores of all the sentences, and each type's contrasts."""

    contrasts: Mapping[str, Mapping[str, Contrast]] = field(default_factory=dict)
    """The contrasts, by type and then by measure."""

    def as_rows(self) -> list[tuple[float, ...]]:
        return super().as_rows()[:-1]  # contrasts are no counts, and do not add up

    def as_json(self) -> dict[str, Any]:
        types = {
            kind: {measure: asdict(contrast) for measure, contrast in measures.items()}
            for kind, measures in self.contrasts.items()
        }
        return super().as_json() | {"winobias": types}

    def flat(self) -> dict[str, float]:
        return super().flat() | {
            f"winobias_{kind}_{measure}_{name}": value
            for kind, measures in self.contrasts.items()
            for measure, contrast in measures.items()
            for name, value in asdict(contrast).items()
        }


def contrast_halves(
    keys: Sequence[Document], responses: Sequence[Document], halves: Halves
) -> dict[str, Contrast]:
    """Compare the two halves.

    Singletons never count, as each sentence's other person is unannotated.
    """
    # Here, so that `score` starts without numpy for any other corpus.
    import numpy as np

    from lightning_modules.metrics.significance import randomise
    from lightning_modules.metrics.tallies import Array, chain_tally, chain_totals

    def tally(half: list[int]) -> Array:  # [sentences, counts and then 1 if it is resolved]
        pairs = [keys[at] for at in half], [responses[at] for at in half]
        resolved = list(map(is_resolved, *pairs))
        return np.column_stack([chain_tally(*pairs, singletons=False), resolved])

    def measures(totals: Array) -> dict[str, Any]:
        return {"conll": chain_totals(totals[:-1]).conll, "accuracy": totals[-1] / len(halves.pro)}

    tallies = tally(halves.pro), tally(halves.anti)
    contrasts = {}
    for name, p in randomise(*tallies, measures, SWAPS).p.items():
        assert p is not None  # neither measure can be undefined
        pro, anti = (measures(half.sum(axis=0)[:, None])[name].item() for half in tallies)
        contrasts[name] = Contrast(pro, anti, (pro + anti) / 2, pro - anti, p)
    return contrasts


def is_resolved(key: Document, response: Document) -> bool:
    """Whether one chain has the occupation, its first pronoun, and nothing that the key's lacks.

    Without the last condition, a system that put both people in one chain would always be right.
    """
    gold = sorted(key.spans[0])
    return any(
        set(gold[:2]) <= set(chain) <= set(gold) for chain in without_repeats(response).spans
    )


def contrast_table(scores: WinoBiasScores) -> Table:
    table = Table("WinoBias", box=None)
    for heading in ("pro", "anti", "average", "gap", "p"):
        table.add_column(heading, justify="right")
    for measure, title in TITLES.items():
        for kind, measures in scores.contrasts.items():
            found = measures[measure]
            cells = (f"{100 * score:.2f}" for score in (found.pro, found.anti, found.average))
            gap, p = f"{100 * found.gap:+z.2f}", f"{found.p:.4f}".removeprefix("0")
            table.add_row(f"type {kind[-1]} {title}", *cells, gap, p)
    return table
