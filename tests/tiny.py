"""A random BERT and a corpus that are small enough to train on in a second."""

import json
import string

import pytest
import torch
from transformers import BertConfig, BertModel

from datamodules.document import Document, Mention
from jobs.models import describe, save_model

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

WORDS = ["Ann", "Bob", "Eva", "met", "saw", "left", "She", "He", "a", "the", "cook", "."]
SETTINGS = {
    "max_segment_length": 16,
    "max_span_width": 3,
    "top_span_ratio": 0.6,
    "ffnn_size": 32,
    "coref_depth": 2,
    "dropout": 0,
    "encoder_lr": 2e-3,
    "task_lr": 1e-2,
    "epochs": 2,
}


def write_encoder(folder):
    """Like SpanBERT's release, it has a cased vocabulary and no tokenizer settings."""
    letters = [*string.ascii_letters, *(f"##{letter}" for letter in string.ascii_letters)]
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocabulary = list(dict.fromkeys([*special, *WORDS, *letters, "[", "]", "("]))
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
    )
    BertModel(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    return folder


def document(name, text, chains=(), **more):
    """Sentences are separated by ` | `, and words by single spaces."""
    sentences = tuple(tuple(sentence.split(" ")) for sentence in text.split(" | "))
    mentions = tuple(tuple(Mention(*span) for span in chain) for chain in chains)
    return Document(name, sentences, mentions, **more)


STORIES = [
    document("a", "Ann met Bob . | She left .", [[(0, 0), (4, 4)], [(2, 2)]]),
    document("b", "Ann saw Bob . | He left .", [[(0, 0)], [(2, 2), (4, 4)]]),
    document("c", "Bob saw the cook . | Bob left .", [[(0, 0), (5, 5)], [(2, 3)]]),
    document("d", "Eva met a cook . | She saw Eva .", [[(0, 0), (5, 5), (7, 7)], [(2, 3)]]),
    document("e", "the cook left .", [[(0, 1)]]),
]


def write_corpus(folder, train=STORIES, dev=STORIES, test=STORIES[:3]):
    folder.mkdir(parents=True)
    for split, documents in {"train": train, "dev": dev, "test": test}.items():
        rows = (
            {"doc_key": f"{split}-{d.key}", "sentences": d.sentences, "clusters": d.spans}
            for d in documents
        )
        (folder / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def write_typed_corpus(folder, one_word, longer):
    """The stories, with one entity type for mentions of one word, and another for the rest."""
    for path in write_corpus(folder).iterdir():
        rows = list(map(json.loads, path.read_text().splitlines()))
        for row in rows:
            spans = (span for chain in row["clusters"] for span in chain)
            row["mention_labels"] = [
                [a, b, one_word if a == b else longer, None, None] for a, b in spans
            ]
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def flags(encoder, **changes):
    settings = SETTINGS | {"encoder": encoder} | changes
    return [f"--set={key}={value}" for key, value in settings.items() if value is not None]


def save_untrained(resolver, recipe, corpus, folder):
    describe(resolver, recipe, corpus)
    save_model(resolver, folder)
