"""How much a corpus holds, in the rows of Lu and Ng's Table 1."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.table import Table

from datamodules.corpora import CORPORA, corpus_folders, load_corpus
from datamodules.corpora.options import CorpusOptions
from datamodules.corpora.recognise import recognise
from datamodules.document import Document
from datamodules.errors import InputError, unknown_name
from datamodules.files.storage import expanded
from datamodules.formats import read_documents

ALL = "all"


def read_columns(source: str, options: CorpusOptions) -> dict[str, Sequence[Document]]:
    """Read the documents of each split, if `source` has splits, and all of them together."""
    path = expanded(source)
    named = source in CORPORA or len(corpus_folders(source)) > 1
    if named or options.split_lists or (path.is_dir() and _is_corpus(path)):
        splits = load_corpus(source, options).splits
        return {**splits, ALL: [document for split in splits.values() for document in split]}
    if source == "gap" and not path.exists():
        raise InputError("GAP holds pairs of candidates, and no chains to count")
    if path.name == source and not path.suffix and not path.exists():
        raise unknown_name("file or corpus", source, CORPORA)
    if options.fold:
        raise InputError(f"fold is {options.fold}, but only LitBank's own split has folds", path)
    return {
        ALL: read_documents(path, mention_spans=options.mention_spans, skip_bad=options.skip_bad)
    }


def _is_corpus(folder: Path) -> bool:
    layout = recognise(folder)
    return layout is not None and layout.complete


def count(documents: Sequence[Document]) -> dict[str, int]:
    sizes = [len(chain) for document in documents for chain in document.chains]
    return {
        "documents": len(documents),
        "words": sum(len(document.words) for document in documents),
        "mentions": sum(sizes),
        "chains": len(sizes),
        "singletons": sizes.count(1),
    }


def stats_table(columns: Mapping[str, Sequence[Document]]) -> Table:
    counts = [count(documents) for documents in columns.values()]
    table = Table("", box=None)
    for heading in columns:
        table.add_column(heading, justify="right")
    for row in counts[0]:
        table.add_row(row, *(f"{column[row]:,}" for column in counts))
    return table
