"""How near resolution accuracy from chains alone comes to that of a span model's own links.

python -m benchmarks.inferred_links MODEL, on LitBank's dev documents, with each span's best link.
"""

import sys
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import torch

from datamodules.corpora import load_corpus
from datamodules.document import Document, Span
from jobs.analysis.classes import CLASSES, classify
from jobs.analysis.verdicts import judge
from jobs.models import Model
from lightning_modules.span.decoding import decode
from lightning_modules.span.scores import Scores

Links = dict[Span, Span | None]


def links_by_rule(key: Document, scores: Scores) -> dict[str, Links]:
    spans = scores.spans
    choices = zip(spans, scores.links.argmax(1).tolist(), scores.antecedents.tolist(), strict=True)
    response = replace(key, chains=decode(scores, singletons=True))
    inferred = {m.span: m.response.antecedent for m in judge(key, response) if m.response}
    real = {span for chain in key.spans for span in chain}
    chains = ([span for span in chain if span in real] for chain in response.spans)
    return {
        "own link": {span: spans[row[best - 1]] if best else None for span, best, row in choices},
        "inferred": inferred,
        "nearest": {later: earlier for chain in chains for earlier, later in pairwise(chain)},
    }


def main(folder: str) -> None:
    corpus = load_corpus("litbank")
    model = Model.open(Path(folder)).load(corpus).eval()
    data, found, right = model.datamodule(corpus), Counter[str](), Counter[tuple[str, str]]()
    for at, key in enumerate(corpus.split("dev")):
        with torch.inference_mode():
            rules = links_by_rule(key, model(data.evaluation_inputs("dev", [at])))
        chain_of = {span: chain for chain in key.spans for span in chain}
        for span, name in classify(key).items():
            if span in rules["inferred"] and not name.endswith("-na"):
                found[name] += 1
                for rule, links in rules.items():
                    right[rule, name] += links.get(span) in chain_of[span]
    print(f"{'class':8} {'found':>6}", *(f"{rule:>9}" for rule in rules))
    for name in filter(found.get, CLASSES):
        accuracies = (f"{right[rule, name] / found[name]:9.1%}" for rule in rules)
        print(f"{name:8} {found[name]:6}", *accuracies)


if __name__ == "__main__":
    main(*sys.argv[1:])
