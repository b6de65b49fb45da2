"""Cuts CorefUD's dev files into train, dev and test, for a model that a laptop can train.

python -m benchmarks.corefud_parts OUT
"""

import sys
from pathlib import Path

from datamodules.corpora import corpus_folder
from datamodules.corpora.splits import by_seed
from datamodules.formats import read_documents, write_documents

SHARES = {"train": 7, "dev": 1, "test": 2}
CORPORA = ("es_ancora", "ko_ecmt", "ru_rucor")


def main(out: Path) -> None:
    for corpus in CORPORA:
        (file,) = corpus_folder("corefud").rglob(f"{corpus}-corefud-dev.conllu")
        for split, documents in by_seed(read_documents(file), SHARES, seed=0).items():
            write_documents(documents, out / f"{corpus}-corefud-{split}.conllu")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
