"""Table 3 of Payan et al., and their error analysis."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from datamodules.errors import InputError, unknown_name
from datamodules.files import owned
from datamodules.formats.gap import read_answers
from datamodules.gap_example import GapAnswer
from jobs.analysis import PAGE
from jobs.analysis.subject import corpus_name
from jobs.cluster.storage import scratch
from jobs.models import Model
from jobs.presets import find_preset
from jobs.reproduce.cells import Cell
from jobs.reproduce.layouts.base import Layout, Shown
from jobs.scoring.repeats import as_metrics, figure
from jobs.sheet import Sheet
from jobs.trials.launch import Launch

_TITLE = "Payan et al., Table 3"
_SCORES = ("gap_f1", "log_loss", "feminine_f1", "masculine_f1", "bias")
PUBLISHED: dict[str, tuple[float | None, ...]] = {
    "gap-random": (0.47, None, 0.46, 0.47, 0.98),
    "gap-token-distance": (0.49, None, 0.47, 0.51, 0.92),
    "gap-syntactic-distance": (0.67, None, 0.67, 0.67, 1.0),
    "gap-parallelism": (0.69, None, 0.68, 0.69, 0.99),
    "gap-lstm-dot": (0.58, 1.34, 0.58, 0.60, 0.97),
    "gap-bert-lstm-dot": (0.77, 1.32, 0.77, 0.78, 0.99),
    "gap-bert-lstm-dot-syntax": (0.77, 1.78, 0.77, 0.77, 0.99),
    "gap-bert-mlp": (0.75, 1.32, 0.75, 0.75, 1.0),
    "gap-bert-gbdt": (0.71, 0.66, 0.68, 0.72, 0.94),
    "gap-weighted-bert": (0.85, 0.55, 0.83, 0.86, 0.97),
    "gap-weighted-bert-syntax-paper": (0.87, 0.45, 0.85, 0.88, 0.96),
    "gap-weighted-bert-syntax": (0.87, 0.45, 0.85, 0.88, 0.96),
    "gap-best": (),
}
_UNSEEDED = {"gap-token-distance", "gap-syntactic-distance", "gap-parallelism", "gap-best"}
"""The rows that give the same result with every seed."""
_COLUMNS = {"gap_f1": "F1", "log_loss": "log loss", "bias": "bias"}
_ANALYSED = ("gap-weighted-bert", "gap-bert-lstm-dot", "gap-best")  # the paper's two, and ours


class GapLayout(Layout):
    paper, study, folder, artifacts = "Payan et al.", "gap-table3", "report", "report"
    seeds, partial = 3, False

    def cells(self, only: Sequence[str], corpus: str | None, paper_settings: bool) -> list[Cell]:
        if paper_settings:
            raise InputError("--paper-settings is for Lu and Ng's tables")
        for name in only:
            if name not in PUBLISHED:
                raise unknown_name("row", name, PUBLISHED)
        return [
            Cell(name, "gap", find_preset(name).updated({}, corpus))
            for name in PUBLISHED
            if name in (only or PUBLISHED)
        ]

    def vary(self, cell: Cell, seeds: int | None) -> None:
        if cell.system in _UNSEEDED:
            cell.seeds = 1

    def analyse(self, cells: Sequence[Cell], launch: Launch, folder: Path) -> None:
        from jobs.analysis.gap_page import write_page
        from jobs.analysis.gap_probe import probe

        if not (scored := {cell.system: cell for cell in cells if cell.summary}):
            return
        chosen = [scored[name] for name in _ANALYSED if name in scored] or [[*scored.values()][-1]]
        examples, systems = chosen[0].recipe.load_corpus().split("test"), []
        for cell in chosen:
            with scratch() as own:
                launch.files(next(trial for trial in cell.trials if trial.test)).download(own)
                answers = read_answers(own / "predictions" / "test.csv")
                ordered = [answers[example.id] for example in examples]
                if not cell.recipe.system.trained:  # its file holds certainties
                    ordered = [GapAnswer.choosing(answer.label) for answer in ordered]
                systems.append(probe(Model.open(own / "model"), examples, ordered))
        corpus = corpus_name(chosen[0].recipe.corpus)
        with owned.writing(folder / PAGE, keep=True) as draft:
            title = f"{_TITLE}: each system's first seed on {corpus}, test split"
            write_page(examples, systems, draft, title)

    def show(self, cells: Sequence[Cell]) -> Mapping[str, Shown]:
        notes = ["Test set. Mean ±standard deviation over seeds, beside the published figure."]
        header = ["preset", *(text for name in _COLUMNS.values() for text in (name, "paper"))]
        rows = []
        for cell in cells:
            ours, theirs, stand_in = cell.summary, _published(cell), cell.recipe.stand_in
            row = [cell.system + ("*" if stand_in else "")]
            for name in _COLUMNS:
                row.append(figure(*ours[name], decimals=3) if name in ours else "")
                row.append(f"{theirs[name]:.2f}" if name in theirs else "")
            rows.append(row)
            if stand_in:
                notes.append(f"* {cell.system} is a stand-in: {stand_in}.")
            if cell.problem:
                notes.append(f"Not scored, {cell.system}: {cell.problem}.")
        entries = {cell.system: {"published": _published(cell)} | cell.as_json() for cell in cells}
        return {"table": (Sheet(_TITLE, header, rows, 1, notes), {"rows": entries})}

    def logged(self, cell: Cell) -> tuple[str, dict[str, float]]:
        theirs = {f"published/{cell.system}/{name}": v for name, v in _published(cell).items()}
        return cell.system, theirs | as_metrics(cell.summary, f"test/{cell.system}")


def _published(cell: Cell) -> dict[str, float]:
    figures = zip(_SCORES, PUBLISHED[cell.system], strict=False)
    return {name: value for name, value in figures if value is not None}
