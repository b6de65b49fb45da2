"""Word vectors and settings with which the ranker passes through all its stages in a second."""

import random

WORDS = "ann bob eva met saw left she he a the cook . 00"
SETTINGS = {
    "first_layer_size": 32,
    "ffnn_size": 16,
    "dropout": 0,
    "embedding_dropout": 0,
    "epochs": 3,
    "all_pairs_lr": 1e-2,
    "top_pairs_lr": 3e-3,
    "ranking_lr": 1e-3,
    "reward_lr": 1e-3,
}


def settings(folder):
    """It writes the vectors under `folder`, in word2vec's text format."""
    draw = random.Random(0)
    rows = [[word, *(f"{draw.gauss():.4f}" for _ in range(6))] for word in WORDS.split()]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "ranker-vectors.txt"
    path.write_text(f"{len(rows)} 6\n" + "".join(" ".join(row) + "\n" for row in rows))
    return SETTINGS | {"vectors": path}


def flags(folder) -> list[str]:
    return [f"--set={key}={value}" for key, value in settings(folder).items()]
