import gzip
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from datamodules.batching import vectors
from datamodules.batching.glove import read_vectors
from datamodules.batching.vectors import WordVectors
from datamodules.errors import InputError
from lightning_modules.encoders.static import load_vectors, restore_vectors

CLEAN = "the 3 4\nThe 0 -2\n. . . 1e0 0\nat\xa0name@x.org -4 3\n1999 0 0\nna\x85n 0 5\n"
FOUND = {
    "the": [0.6, 0.8],
    "The": [0, -1],
    ". . .": [1, 0],
    "at\xa0name@x.org": [-0.8, 0.6],
    "1999": [0, 0],
    "na\x85n": [0, 1],
    "THE": [0, 0],
    ".": [0, 0],
    "": [0, 0],
}


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "vectors.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def assert_holds(table, expected):
    np.testing.assert_allclose(table.lookup(list(expected)), list(expected.values()), atol=5e-4)


FORMS = {
    "clean": CLEAN,
    "mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "no last newline": CLEAN[:-1],
    "fastText": "6 2\n" + CLEAN.replace("\n", " \n"),
    "tab": CLEAN.replace("the 3 4", "the\t3\t4"),
    "repeats, of which the last counts": "The 1 1\n. . . 2 2\n" + CLEAN,
    "spaces in the first token": ". . . 9 9\n" + CLEAN,
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_vectors_have_length_one_and_unknown_words_are_zeros(write, text):
    assert_holds(WordVectors.from_text(write(text)), FOUND)


def test_a_file_with_no_capitals_serves_capitalised_words(write):
    assert_holds(WordVectors.from_text(write("the 3 4\n")), {"The": [0.6, 0.8], "A": [0, 0]})


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        ("a 1 2\n\nb 1\n", 3, "expected 2 numbers as on the first line, not 1"),
        ("a 1 2\nb 1 2 3\n", 2, "more than the 2 numbers"),
        ("a 1 2\nb c 1\n", 2, "'c' is not one"),
        ("a 1 2\nb 1 nan\n", 2, "not finite"),
        ("a,1,2\n", 1, "separated by spaces"),
        ("3 2\na 1 2\n", 1, "promises 3 vectors, but 1 follow"),
        ("\n", None, "no vectors"),
        (b"a 1 2\ncaf\xe9 1 2\n", 2, "not text in UTF-8"),
        (gzip.compress(b"a 1 2\n", mtime=0), 1, "unpack"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(write, content, line, message):
    with pytest.raises(InputError, match=message) as caught:
        WordVectors.from_text(path := write(content))
    assert (caught.value.path, caught.value.line) == (path, line)


def test_random_files_read_back(write):
    draw = random.Random(0)
    for _ in range(100):
        size = draw.randint(2, 5)
        words = ["".join(draw.choices("aB.,é\xa0\u2028#", k=draw.randint(1, 4))) for _ in range(9)]
        tokens = [" ".join(draw.sample(words, draw.randint(1, 3))) for _ in words] + ["7", "nan"]
        entries = [(t, [draw.uniform(-9, 9) for _ in range(size)]) for t in draw.sample(tokens, 11)]
        text = "".join(f"{token} {' '.join(map(repr, row))}\n" for token, row in entries)
        assert [(token, row.tolist()) for token, row in read_vectors(write(text))] == entries


def test_a_file_is_converted_once_and_again_if_it_or_its_table_changes(write, monkeypatch):
    reads = []
    monkeypatch.setattr(vectors, "read_vectors", lambda p: reads.append(p) or read_vectors(p))
    path = write(CLEAN)
    with ThreadPoolExecutor(4) as pool:  # the lock is on a file, so threads contend as processes do
        tables = list(pool.map(WordVectors.from_text, [path] * 4))
    assert len(reads) == 1
    for table in tables:
        assert_holds(table, FOUND)

    tables[0].arrays["rows"].filename.write_bytes(b"")
    assert_holds(WordVectors.from_text(path), FOUND)
    assert_holds(WordVectors.from_text(write(CLEAN.replace("3 4", "4 3"))), {"the": [0.8, 0.6]})


def test_a_table_is_saved_whole_even_if_the_cache_was_emptied(write, tmp_path):
    table = WordVectors.from_text(write(CLEAN))
    shutil.rmtree(table.arrays["vectors"].filename.parent)
    table.save(tmp_path / "saved")
    assert_holds(restore_vectors(tmp_path / "saved"), FOUND)


def test_a_stand_in_keeps_the_angles_between_centred_embeddings(tiny_encoder):
    vocabulary = (tiny_encoder / "vocab.txt").read_text().split()
    table = load_file(tiny_encoder / "model.safetensors")["embeddings.word_embeddings.weight"]
    rows = dict(zip(vocabulary, table - table.mean(0), strict=True))
    plain = np.stack([rows["Ann"], rows["x"] + rows["##y"], rows["cook"], rows["[UNK]"]])
    plain /= np.linalg.norm(plain, axis=1, keepdims=True)
    found = load_vectors("head_vectors", str(tiny_encoder), 300).lookup(["Ann", "xy", "cook", ""])
    np.testing.assert_allclose(found @ found.T, plain @ plain.T, atol=2e-3)
    assert load_vectors("head_vectors", str(tiny_encoder), 5).lookup(["Ann"]).shape == (1, 5)


def test_building_a_stand_in_draws_no_random_number(tiny_encoder, tmp_path):
    """Or a seed would give one run where the cache is cold, and another where it is warm."""
    path = shutil.copytree(tiny_encoder, tmp_path / "encoder") / "model.safetensors"
    weights = {name: w.copy() for name, w in load_file(path).items() if "pooler" not in name}
    save_file(weights, path, {"format": "pt"})
    before = torch.get_rng_state()
    load_vectors("head_vectors", str(path.parent), 5)
    assert torch.equal(torch.get_rng_state(), before)
