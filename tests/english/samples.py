"""Two corpora that mark the same stories in different ways."""

import json

from tests.tiny import STORIES, write_corpus, write_typed_corpus

TEXT = "Bob saw the cook . Bob left ."
MIX_SETTINGS = {
    "encoder_layers": 0,
    "frozen_layers": 0,
    "adapter_rank": 4,
    "precision": 32,
    "mix_weights": "all=2",
    "epochs": 12,
    "coref_depth": None,
}


def write_mix(folder):
    """`all` marks every entity, with a type. `links` marks only those that come twice."""
    write_typed_corpus(folder / "all", "name", "job")
    for path in write_corpus(folder / "links", STORIES[:4], STORIES[:4]).iterdir():
        rows = list(map(json.loads, path.read_text().splitlines()))
        for row in rows:
            row["clusters"] = [chain for chain in row["clusters"] if len(chain) > 1]
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return f"{folder / 'all'},{folder / 'links'}"


def texts(passage):
    return [[mention.text for mention in chain] for chain in passage.chains]
