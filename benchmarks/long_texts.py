"""Whether chains hold together across windows, and stay apart across unrelated texts.

    python -m benchmarks.long_texts MODEL [--corpus C] [--split S]
    python -m benchmarks.long_texts --gold PATH [--window N]

A model resolves a split's documents whole, in short windows, and interleaved: each is cut in four,
and they are joined as A1 B1 ... A2 B2 ..., so that entities leave and return. With --gold, the
rules that join chains by name get the key's own chains, cut at the windows' edges.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from datamodules.chains import in_order
from datamodules.document import Document
from datamodules.excerpts import excerpts, shifted
from datamodules.formats import read_documents
from datamodules.language.characters import Characters
from jobs.runners.evaluate import load_for_evaluation
from jobs.runners.find_model import find_model
from jobs.runners.predictor import Predictor
from lightning_modules.metrics.chains import score_documents
from lightning_modules.windowing import WINDOW, Windowing

PIECES = 4
SHORT = Windowing(256, 32)


def interleaved(documents: Sequence[Document]) -> Document:
    """Cut each document into pieces, and join them all in turn.

    A piece ends with the sentence in which its share of the words does.
    """
    sentences: list[tuple[str, ...]] = []
    shifts: dict[tuple[int, int], int] = {}  # by document and word
    for piece in range(PIECES):
        for number, document in enumerate(documents):
            firsts = accumulate(map(len, document.sentences), initial=0)
            for first, sentence in zip(firsts, document.sentences, strict=False):
                if first * PIECES // len(document.words) == piece:
                    words, shift = range(first, first + len(sentence)), len(shifts) - first
                    shifts |= {(number, word): shift for word in words}
                    sentences.append(sentence)
    chains = (
        [shifted(mention, shifts[number, mention.start]) for mention in chain]
        for number, document in enumerate(documents)
        for chain in document.chains
    )
    return Document("interleaved", tuple(sentences), in_order(chains))


def cut_at_windows(document: Document, window: int) -> Document:
    firsts = {first for first, _ in excerpts(document, window)}
    window_of = list(accumulate(word in firsts for word in range(len(document.words))))
    chains = defaultdict(list)
    for number, chain in enumerate(document.chains):
        for mention in chain:
            chains[number, window_of[mention.start]].append(mention)
    return replace(document, chains=in_order(chains.values()))


def show(title: str, keys: Sequence[Document], responses: Sequence[Document]) -> None:
    scores = score_documents(keys, responses).flat()
    names = {"CoNLL": "conll", "MUC": "muc_f1", "B3": "b_cubed_f1", "CEAF-e": "ceaf_e_f1"}
    figures = (f"{name} {100 * scores[key]:.1f}" for name, key in names.items())
    print(f"{title:<24}", *figures, sep="  ", flush=True)


def with_gold(path: Path, window: int) -> None:
    keys = read_documents(path)
    apart = [cut_at_windows(key, window) for key in keys]
    show("windows apart", keys, apart)
    show("joined", keys, [replace(d, chains=tuple(Characters(d).joined(d.chains))) for d in apart])


def with_model(name: str, corpus: str, split: str) -> None:
    with find_model(name) as model:
        keys = load_for_evaluation(model, corpus, {})[1].split(split)
        usual, short, key = (
            Predictor(model, Windowing()),
            Predictor(model, SHORT),
            interleaved(keys),
        )
    show("documents apart", keys, usual.resolve_documents(keys))
    show("interleaved", [key], usual.resolve_documents([key]))
    show(f"window {SHORT.window}, memory {SHORT.memory}", keys, short.resolve_documents(keys))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("model", nargs="?")
    source.add_argument("--gold", type=Path)
    parser.add_argument("--corpus", default="litbank")
    parser.add_argument("--split", default="dev")
    parser.add_argument("--window", type=int, default=WINDOW, help="for --gold")
    options = parser.parse_args()
    if options.gold:
        return with_gold(options.gold, options.window)
    with_model(options.model, options.corpus, options.split)


if __name__ == "__main__":
    main()
