"""Finding a document's mentions and chains."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from rich.console import RenderableType

from datamodules.corpora import load_corpus
from datamodules.corpora.options import CorpusOptions
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.formats import output_format, read_documents, write_documents
from datamodules.pairing import pair_documents
from jobs.analysis import PAGE
from jobs.scoring.chains import score_predictions, score_tables
from jobs.systems import Task
from lightning_modules.metrics import tallies
from lightning_modules.metrics.chains import ChainScores
from lightning_modules.metrics.mixes import MixScores, as_answer


class ChainTask(Task):
    """The task of finding chains."""

    options = CorpusOptions()
    suffix = ".conll"
    headline = ("conll", "lea_f1", "mentions_f1")
    finds_chains = saves_encoder = True

    def load_corpus(self, source: str, options: CorpusOptions) -> Corpus[Document]:
        return load_corpus(source, options)

    def read(self, path: Path) -> list[Document]:
        return read_documents(path)

    def check_output(self, path: Path) -> None:
        output_format(path)

    def write(
        self, examples: Sequence[Document], predictions: Sequence[Document], path: Path
    ) -> None:
        write_documents(map(as_answer, examples, predictions), path)

    def score(
        self, examples: Sequence[Document], predictions: Sequence[Document]
    ) -> ChainScores | MixScores:
        return score_predictions(examples, predictions)

    def read_predictions(
        self, examples: Sequence[Document], path: Path, scored: Collection[str]
    ) -> list[Document]:
        pairs = pair_documents(examples, read_documents(path, role="response"), path)
        return [response for _, response in pairs]

    def counts(
        self, examples: Sequence[Document], predictions: Sequence[Document], objective: str
    ) -> tallies.Array:
        return tallies.prediction_tally(examples, predictions, objective)

    def objective(self, totals: tallies.Array, name: str) -> Any:
        return tallies.prediction_objective(totals, name)

    def table(self, scores: ChainScores | MixScores) -> RenderableType:
        return score_tables(scores)

    def report(
        self,
        examples: Sequence[Document],
        predictions: Sequence[Document],
        model: Path,
        folder: Path,
        title: str,
    ) -> None:
        from jobs.analysis.chain_analysis import Analysis
        from jobs.analysis.chain_page import write_page

        rule, answers = examples[0].scoring, list(map(as_answer, examples, predictions))
        analysis = Analysis.of(
            examples, answers, singletons=rule.counts_singletons, match=rule.match
        )
        write_page(analysis, folder / PAGE, title)
