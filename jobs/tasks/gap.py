"""Deciding which of two names, if either, a pronoun refers to."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from datamodules.corpora.gap import GapOptions, load_gap
from datamodules.corpus import Corpus
from datamodules.formats.gap import check_answer_suffix, read_answers, read_examples, write_answers
from datamodules.gap_example import GapAnswer, GapExample
from jobs.analysis import PAGE
from jobs.scoring.gap import gap_table
from jobs.systems import Task
from lightning_modules.metrics import tallies
from lightning_modules.metrics.gap import GapScores, score_gap


class GapTask(Task):
    """The task of answering GAP's examples."""

    options = GapOptions()
    suffix = ".csv"
    headline = ("gap_f1", "log_loss", "bias")
    finds_chains = saves_encoder = False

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

    def read_predictions(
        self, examples: Sequence[GapExample], path: Path, scored: Collection[str]
    ) -> list[GapAnswer]:
        answers = read_answers(path)
        predictions = [answers.get(example.id, GapAnswer()) for example in examples]
        if "log_loss" in scored:
            return predictions
        # A bare decision was written as a probability of one.
        return [replace(answer, probabilities=None) for answer in predictions]

    def counts(
        self, examples: Sequence[GapExample], predictions: Sequence[GapAnswer], objective: str
    ) -> tallies.Array:
        return tallies.gap_tally(examples, predictions)

    def objective(self, totals: tallies.Array, name: str) -> Any:
        return tallies.gap_totals(totals).flat()[name]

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
        from jobs.analysis.gap_page import write_page
        from jobs.analysis.gap_probe import probe
        from jobs.models import Model

        system = probe(Model.open(model), examples, predictions)
        write_page(examples, [system], folder / PAGE, title)
