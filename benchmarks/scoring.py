"""How `corefgrid score` grows with its input: `python -m benchmarks.scoring`.

Each figure is one run of the whole command, in CPU time, so other work on the machine moves it
little. LitBank is downloaded if it is not under $COREFGRID_DATA.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from datamodules.chains import in_order
from datamodules.corpora import load_corpus
from datamodules.document import Document, Mention
from datamodules.formats import write_documents

COPIES = 10
# The command is a grandchild because a child's peak memory starts from its parent's.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
megabyte = 2**20 if sys.platform == "darwin" else 2**10
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / megabyte)
"""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float
    conll: float

    def __str__(self) -> str:
        return f"{self.seconds:5.1f} s {self.megabytes:5.0f} MB  CoNLL {100 * self.conll:6.2f}"


def score(key: Path, response: Path) -> Measurement:
    command = [sys.executable, "-m", "jobs.cli", "score", str(key), str(response), "--json"]
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *command], text=True)
    scores, usage = output.splitlines()
    seconds, megabytes = map(float, usage.split())
    return Measurement(seconds, megabytes, json.loads(scores)["conll"])


def joined(documents: Sequence[Document]) -> Document:
    chains: list[list[Mention]] = []
    offset = 0
    for document in documents:
        chains += ([Mention(a + offset, b + offset) for a, b in chain] for chain in document.spans)
        offset += len(document.words)
    sentences = tuple(sentence for document in documents for sentence in document.sentences)
    return Document("book", sentences, in_order(chains))


def scrambled(document: Document, share: float) -> Document:
    """Move `share` of the mentions to a chain drawn at random, which ties the chains together."""
    rng, chains = random.Random(0), defaultdict(list)
    for number, chain in enumerate(document.chains):
        for mention in chain:
            moves = rng.random() < share
            chains[rng.randrange(len(document.chains)) if moves else number].append(mention)
    return replace(document, chains=in_order(chains.values()))


def report(folder: Path) -> None:
    def file(name: str, documents: Sequence[Document]) -> Path:
        write_documents(documents, folder / name)
        return folder / name

    litbank = [document for split in load_corpus("litbank").splits.values() for document in split]
    word = file("word.jsonl", [Document("word", (("word",),))])
    start_up = score(word, word)
    print(f"{'start-up':40}{start_up}")
    for suffix in (".conll", ".jsonl", ".conllu"):
        once = file(f"once{suffix}", litbank)
        many = folder / f"many{suffix}"
        text = once.read_text(encoding="utf-8")
        copies = (text.replace("_brat", f"_bra{copy}") for copy in range(COPIES))
        many.write_text("".join(copies), encoding="utf-8")
        small, large = score(once, once), score(many, many)
        growth = (large.seconds - start_up.seconds) / (small.seconds - start_up.seconds)
        print(f"{f'LitBank as {suffix}':40}{small}")
        print(f"{f'  {COPIES} times over':40}{large}  {growth:.1f} times the work")

    book = joined(litbank)
    print(f"one document of {len(book.words):,} words")
    cases = {
        "against itself": (book, book),
        "a fifth of the mentions moved": (book, scrambled(book, 0.2)),
        "random chains on both sides": (scrambled(book, 1), scrambled(scrambled(book, 1), 1)),
    }
    for name, (key, response) in cases.items():
        print(
            f"{f'  {name}':40}{score(file('key.jsonl', [key]), file('response.jsonl', [response]))}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(Path(scratch))
