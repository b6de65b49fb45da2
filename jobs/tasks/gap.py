"""Deciding which of two names, if either, a pronoun refers to."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import RenderableType

from datamodules.corpus import Corpus
from datamodules.formats.gap import check_answer_suffix, read_examples, write_answers
from datamodules.gap_corpus import GapOptions, load_gap
from datamodules.gap_example import GapAnswer, GapExample
from jobs.gap_scores import gap_table
from jobs.tasks import Task
from lightning_modules.metrics.gap import GapScores, score_gap


class GapTask(Task):
    options = GapOptions()
    suffix = ".csv"
    headline = ("gap_f1", "log_loss", "bias")

    def load_corpus(self, source: str, options: GapOptions) -> Corpus[GapExample]:
        return load_gap(source, options)

    def read(self, path: Path) -> list[GapExample]:
        return read_examples(path, labelled=False)

    def check_output(self, path: Path) -> None:
        check_answer_suffix(path)

    def write(
        self, examples: Sequence[GapExample], predictions: Sequence[GapAnswer], path: Path
    ) -> None:
        write_answers(examples, predictions, path)

    def score(self, examples: Sequence[GapExample], predictions: Sequence[GapAnswer]) -> GapScores:
        return score_gap(examples, predictions)

    def table(self, scores: GapScores) -> RenderableType:
        return gap_table(scores)

    def report(
        self,
        examples: Sequence[GapExample],
        predictions: Sequence[GapAnswer],
        model: Path,
        folder: Path,
        title: str,
    ) -> None:
        from jobs.analysis.gap_page import PAGE, write_page
        from jobs.analysis.gap_probe import probe
        from jobs.models import Model

        system = probe(Model.open(model), examples, predictions)
        write_page(examples, [system], folder / PAGE, title)
