"""Table 3 of Payan et al., and their error analysis."""

from collections.abc import Sequence
from pathlib import Path

from datamodules.formats.gap import read_answers
from datamodules.gap_example import GapAnswer
from jobs.cluster.storage import scratch
from jobs.models import Model
from jobs.reproduce.table import PaperTable, Row, RowResult

_ANALYSED = ("gap-weighted-bert", "gap-bert-lstm-dot", "gap-best")  # the paper's two, and ours


def _row(
    name: str,
    f1: float,
    log_loss: float | None,
    feminine: float,
    masculine: float,
    bias: float,
    seeded: bool = True,
) -> Row:
    published = {"gap_f1": f1, "feminine_f1": feminine, "masculine_f1": masculine, "bias": bias}
    return Row(f"gap-{name}", published | ({"log_loss": log_loss} if log_loss else {}), seeded)


def _report(results: Sequence[RowResult], folder: Path) -> None:
    from jobs.analysis import PAGE
    from jobs.analysis.gap_page import write_page
    from jobs.analysis.gap_probe import probe

    by_preset = {result.row.preset: result for result in results}
    chosen = [by_preset[name] for name in _ANALYSED if name in by_preset] or [results[-1]]
    examples = chosen[0].recipe.load_corpus().split("test")
    systems = []
    for result in chosen:
        with scratch() as own:
            result.files[next(t for t in result.trials if t in result.files)].download(own)
            answers = read_answers(own / "predictions" / "test.csv")
            ordered = [answers[example.id] for example in examples]
            if not result.recipe.system.trained:  # its file holds certainties, not probabilities
                ordered = [GapAnswer.choosing(answer.label) for answer in ordered]
            systems.append(probe(Model.open(own / "model"), examples, ordered))
    title = f"{TABLE3.title}: each system's first seed on {chosen[0].recipe.corpus}, test split"
    write_page(examples, systems, folder / PAGE, title)


TABLE3 = PaperTable(
    name="gap-table3",
    title="Payan et al., Table 3",
    columns={"gap_f1": "F1", "log_loss": "log loss", "bias": "bias"},
    rows=[
        _row("random", 0.47, None, 0.46, 0.47, 0.98),
        _row("token-distance", 0.49, None, 0.47, 0.51, 0.92, seeded=False),
        _row("syntactic-distance", 0.67, None, 0.67, 0.67, 1.0, seeded=False),
        _row("parallelism", 0.69, None, 0.68, 0.69, 0.99, seeded=False),
        _row("lstm-dot", 0.58, 1.34, 0.58, 0.60, 0.97),
        _row("bert-lstm-dot", 0.77, 1.32, 0.77, 0.78, 0.99),
        _row("bert-lstm-dot-syntax", 0.77, 1.78, 0.77, 0.77, 0.99),
        _row("bert-mlp", 0.75, 1.32, 0.75, 0.75, 1.0),
        _row("bert-gbdt", 0.71, 0.66, 0.68, 0.72, 0.94),
        _row("weighted-bert", 0.85, 0.55, 0.83, 0.86, 0.97),
        _row("weighted-bert-syntax-paper", 0.87, 0.45, 0.85, 0.88, 0.96),
        _row("weighted-bert-syntax", 0.87, 0.45, 0.85, 0.88, 0.96),
        Row("gap-best", {}, seeded=False),
    ],
    report=_report,
)
