"""How often a guessed mention type is LitBank's own, on the documents of one split of fold 0."""

import sys
from collections import Counter
from dataclasses import replace
from typing import get_args

from datamodules.corpora import load_corpus
from datamodules.corpora.options import CorpusOptions
from datamodules.document import Document, Mention, MentionType
from datamodules.language.mention_types import typed

TYPES = get_args(MentionType)


def stripped(document: Document) -> Document:
    chains = tuple(tuple(Mention(*span) for span in chain) for chain in document.spans)
    return replace(document, chains=chains)


def main(split: str = "dev") -> None:
    keys = load_corpus("litbank", CorpusOptions()).split(split)
    counts = Counter(
        (gold.mention_type, guess.mention_type)
        for key, guessed in zip(keys, typed(list(map(stripped, keys))), strict=True)
        for chains in zip(key.chains, guessed.chains, strict=True)
        for gold, guess in zip(*chains, strict=True)
    )
    for gold in TYPES:
        print(f"gold {gold}:", *(f"{counts[gold, guess]:6} as {guess}" for guess in TYPES))
    agreed = sum(counts[kind, kind] for kind in TYPES)
    print(f"{agreed} of {counts.total()} agree: {agreed / counts.total():.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
