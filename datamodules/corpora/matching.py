"""Puts on a corpus's documents how predictions for them are scored."""

from dataclasses import replace

from datamodules.corpus import Corpus
from datamodules.document import Document, Match
from datamodules.errors import InputError
from datamodules.language.trees import parents_in, with_heads
from datamodules.nodes import head_of


def scored_by(corpus: Corpus[Document], match: Match, singletons: bool) -> Corpus[Document]:
    """Mark how a corpus is scored.

    A key with no heads, as GUM's release, takes them from its trees.
    """

    def marked(document: Document) -> Document:
        scoring = replace(document.scoring, match=match, counts_singletons=singletons)
        return replace(document if match == "exact" else with_heads(document), scoring=scoring)

    splits = {split: list(map(marked, part)) for split, part in corpus.splits.items()}
    documents = [document for part in splits.values() for document in part]
    if match == "head" and not any(map(parents_in, documents)):
        cause = "head matching takes the heads of predictions from dependency trees in CoNLL-U"
        raise InputError(f"{cause}, and this corpus has none; use the match exact", corpus.name)
    if match == "partial" and not any(head_of(m) for d in documents for c in d.chains for m in c):
        cause = "partial matching needs the key's heads, or dependency trees in CoNLL-U"
        raise InputError(f"{cause}, and this corpus has neither; use the match exact", corpus.name)
    return replace(corpus, splits=splits)
