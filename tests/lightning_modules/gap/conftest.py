"""A made-up corpus and a tiny random BERT, so that every system trains in a moment."""

import random
from importlib.util import find_spec

import pytest

HEADER = "ID Text Pronoun Pronoun-offset A A-offset A-coref B B-offset B-coref URL"
NAMES = {"she": ["Ann", "Eva", "Ida", "Mary"], "he": ["Tom", "Max", "Carl", "Otto"]}
# One word gives the answer away.
CUES = {"A": "won", "B": "lost", "NEITHER": "slept"}
WORDS = "met called thanked today again and then said that".split()  # noqa: SIM905


def tsv(rows):
    """Rows of (ID, text, pronoun, A, B, label) as a GAP file."""
    lines = [HEADER.split()]
    for name, text, pronoun, a, b, label in rows:
        mentions = [pronoun, text.index(f" {pronoun} ") + 1]
        for candidate, words in (("A", a), ("B", b)):
            mentions += [words, text.index(words), str(label == candidate).upper()]
        lines.append([name, text, *mentions, "url"])
    return "".join("\t".join(map(str, line)) + "\n" for line in lines)


def made_up(split, count):
    draw = random.Random(split)
    for number in range(count):
        pronoun, label = draw.choice(list(NAMES)), list(CUES)[number % 3]
        a, b = draw.sample(NAMES[pronoun], 2)
        verb, filler = draw.choice(WORDS[:3]), draw.choice(["", "today ", "again today "])
        text = f"{a} {verb} {b} {filler}and {CUES[label]} then {pronoun} said that."
        yield f"{split}-{number}", text, pronoun, a, b, label


@pytest.fixture(scope="session")
def gap_tsv():
    return tsv


@pytest.fixture(scope="session")
def spacy_model():
    if not find_spec("en_core_web_sm"):
        pytest.skip("spaCy's English model is not installed: corefgrid install-spacy-model")


@pytest.fixture(scope="session")
def gap_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for split, count in (("train", 96), ("dev", 18), ("test", 21)):
        (folder / f"{split}.tsv").write_text(tsv(made_up(split, count)))
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    words = [*WORDS, *CUES.values(), *NAMES, *NAMES["she"], *NAMES["he"], *".[]", "sep", "##s"]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(word.lower() for word in words)]
    config = BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=40,
        initializer_range=0.2,
    )
    folder = tmp_path_factory.mktemp("bert")
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
    BertTokenizer({token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    return folder
