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
from jobs.scoring.chains import score_chains, score_tables
from jobs.systems import Task
from lightning_modules.metrics import tallies
from lightning_modules.metrics.chains import ChainScores


class ChainTask(Task):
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
        write_documents(predictions, path)

    def score(self, examples: Sequence[Document], predictions: Sequence[Document]) -> ChainScores:
        return score_chains(examples, predictions)

    def read_predictions(
        self, examples: Sequence[Document], path: Path, scored: Collection[str]
    ) -> list[Document]:
        pairs = pair_documents(examples, read_documents(path, role="response"), path)
        return [response for _, response in pairs]

    def counts(
        self, examples: Sequence[Document], predictions: Sequence[Document], objective: str
    ) -> tallies.Array:
        tally = tallies.chain_tally(examples, predictions)
        return tally[:, : tallies.CONLL_COUNTS] if objective == "conll" else tally

    def objective(self, totals: tallies.Array, name: str) -> Any:
        scores = tallies.chain_totals(totals)
        return scores.conll if name == "conll" else scores.flat()[name]

    def table(self, scores: ChainScores) -> RenderableType:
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

        write_page(Analysis.of(examples, predictions), folder / PAGE, title)
