"""Times what comes before the first step of `train`, and of a resumed trial, on a large corpus.

    python -m benchmarks.start_up [--words N] [--windows random|all] [--encoder NAME]

The corpus is GUM's text as JSON Lines, repeated. Each copy respells the words that occur once, so
the vocabulary grows as a real corpus's does. Figures are CPU seconds a million words, beyond
those of a corpus of one document: imports, the encoder and MLflow's store cost the same for any.
"""

import argparse
import gc
import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pytorch_lightning.callbacks import LambdaCallback

from datamodules.corpora import load_corpus
from datamodules.document import Document
from datamodules.formats import write_documents
from jobs.presets import find_preset
from jobs.runners.loops import fit
from jobs.runners.train import train
from jobs.systems import Recipe


class _Started(Exception):
    pass


def copies(documents: Sequence[Document], words: int) -> Iterator[Document]:
    counts = Counter(word for document in documents for word in document.words)
    for copy in count():
        ending = "".join(chr(ord("a") + int(digit)) for digit in str(copy))
        for document in documents:
            sentences = tuple(
                tuple(word + ending if counts[word] == 1 else word for word in sentence)
                for sentence in document.sentences
            )
            yield replace(document, name=f"{document.name}-{copy}", sentences=sentences, genre="nw")
            if (words := words - len(document.words)) <= 0:
                return


def until_first_step(work: Callable[..., object], checkpoint: Path | None = None) -> float:
    """Return the seconds that a training takes to reach its first step, and checkpoint it there."""
    ended = []

    def stop(trainer: Any, resolver: Any, *_: Any) -> None:
        ended.append(time.process_time())
        if checkpoint:
            resolver.checkpoints_hold_assets = False  # as in a trial
            trainer.save_checkpoint(checkpoint, weights_only=False)
        raise _Started

    gc.collect()  # or the last measurement's corpus would be freed in this one's time
    started = time.process_time()
    with suppress(_Started):
        work(callbacks=[LambdaCallback(on_train_batch_start=stop)])
    return ended[0] - started


def resume(recipe: Recipe, sent: bytes, checkpoint: Path, **options: Any) -> None:
    """Do as a trial's worker does, which gets its corpus from the driver as a pickle."""
    fit(recipe, pickle.loads(sent), checkpoint.parent, lambda _: None, None, checkpoint, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=1_000_000)
    parser.add_argument("--windows", nargs="+", default=["random", "all"])
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    options = parser.parse_args()
    gum = load_corpus("gum")
    documents = [document for part in gum.splits.values() for document in part]
    dev, large = documents[:1], list(copies(documents[1:], options.words))
    words = [word for document in large[1:] for word in document.words]
    print(f"{len(words):,} words, {len(set(words)):,} distinct, in {len(large):,} documents")
    millions = len(words) / 1e6
    with TemporaryDirectory(prefix="corefgrid-") as name:
        folder = Path(name)
        for size, part in {"small": large[:1], "large": large}.items():
            (folder / size).mkdir()
            write_documents(part, folder / size / "train.jsonl")
            write_documents(dev, folder / size / "dev.jsonl")
        del gum, documents, large, words, part  # the collector would scan them
        for windows in options.windows:
            changes = {"encoder": options.encoder, "encoder_layers": 1, "ffnn_size": 8}
            changes |= {"training_windows": windows, "max_segment_length": 256}
            preset = find_preset("spanbert-base-ontonotes")
            recipes = [preset.updated(changes, str(folder / size)) for size in ("small", "large")]
            fresh, resumed = measure(recipes, folder / windows)
            print(
                f"training_windows={windows}: train {fresh / millions:.1f} s,"
                f" a resumed trial {resumed / millions:.1f} s",
                flush=True,
            )


def measure(recipes: Sequence[Recipe], folder: Path) -> tuple[float, float]:
    """Return how much longer the second recipe takes to start than the first, and to resume."""
    until_first_step(partial(train, recipes[0], folder / "out"))  # for the imports
    fresh, resumed = [], []
    for number, recipe in enumerate(recipes):
        checkpoint = folder / f"{number}.ckpt"
        fresh.append(until_first_step(partial(train, recipe, folder / str(number)), checkpoint))
        sent = pickle.dumps(recipe.load_corpus())
        resumed.append(until_first_step(partial(resume, recipe, sent, checkpoint)))
    return fresh[1] - fresh[0], resumed[1] - resumed[0]


if __name__ == "__main__":
    main()
