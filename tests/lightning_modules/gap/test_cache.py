import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from datamodules.errors import InputError
from datamodules.files.cache import ArrayCache
from datamodules.language import syntax
from lightning_modules.encoders.elmo_layers import ElmoLayers
from lightning_modules.encoders.frozen import FrozenEncoder
from lightning_modules.encoders.frozen_inputs import EncoderInput, Masking, mark
from lightning_modules.encoders.frozen_source import EncoderSource
from tests.lightning_modules.lstm.tiny import write_elmo

PASSAGE = EncoderInput("Anns met Eva and she won", ((0, 4), (9, 12), (17, 20)), name="x-1")
PARTS = ["markers", "mentions", "attention", "layer-2"]


def read(folder, passages, parts=PARTS):
    encoder = FrozenEncoder(EncoderSource.find(str(folder)))
    return list(encoder.read(passages, parts, torch.device("cpu")))


@pytest.fixture(scope="module")
def tokenizer(tiny_bert):
    return AutoTokenizer.from_pretrained(tiny_bert)


def test_parts_match_the_plain_model_on_the_papers_input(tiny_bert, tokenizer):
    model = AutoModel.from_pretrained(tiny_bert, attn_implementation="eager").eval()
    # 0 [CLS], 1 [UNK], 2 ann, 3 ##s, 4 met, 5 [UNK], 6 eva, 7 and, 8 [UNK], 9 she
    tokens = tokenizer("[UNK] Anns met [UNK] Eva and [UNK] she won", return_tensors="pt")
    with torch.no_grad():
        output = model(**tokens, output_hidden_states=True, output_attentions=True)
    states, attention = torch.cat(output.hidden_states), torch.cat(output.attentions)
    same_length = replace(PASSAGE, text="Toms met Max and she lost")
    _, kept, _ = read(tiny_bert, [same_length, PASSAGE, replace(PASSAGE, text=PASSAGE.text + ".")])
    for found, expected in [
        (kept["markers"], states[:, [1, 5, 8]]),
        (kept["mentions"][:, 0], states[:, 2:4].mean(1)),
        (kept["layer-2"], states[2]),
        (kept["attention"][0, :, :, 2], attention[:, :, 9]),
        (kept["attention"][1, :, :, 0], attention[..., 2:4].sum(-1)),
    ]:
        assert isinstance(found, np.memmap)
        np.testing.assert_allclose(found, expected, atol=3e-3)


def test_without_markers_the_plain_text_is_read_at_each_mentions_first_token(tiny_bert, tokenizer):
    model = AutoModel.from_pretrained(tiny_bert).eval()
    # 0 [CLS], 1 ann, 2 ##s, 3 met, 4 eva, 5 and, 6 she
    with torch.no_grad():
        output = model(**tokenizer(PASSAGE.text, return_tensors="pt"), output_hidden_states=True)
    _, plain = read(tiny_bert, [PASSAGE, replace(PASSAGE, marked=False)])
    expected = torch.cat(output.hidden_states)[:, [1, 4, 6]]
    np.testing.assert_allclose(plain["markers"], expected, atol=3e-3)


def test_a_pass_in_bf16_is_close_and_is_kept_apart(tiny_bert):
    rounding = FrozenEncoder(EncoderSource.find(str(tiny_bert)), bf16=True)
    (rounded,) = rounding.read([PASSAGE], PARTS, torch.device("cpu"))
    (exact,) = read(tiny_bert, [PASSAGE])
    assert not np.array_equal(rounded["markers"], exact["markers"])
    for part in PARTS:
        np.testing.assert_allclose(rounded[part], exact[part], atol=0.1)


def test_only_new_content_or_new_weights_run_the_encoder(tiny_bert, tmp_path, monkeypatch):
    read(tiny_bert, [PASSAGE])
    moved = shutil.copytree(tiny_bert, tmp_path / "moved")
    monkeypatch.setattr(EncoderSource, "model", lambda _: 1 / 0)
    assert read(moved, [replace(PASSAGE, name="renamed")])[0]["markers"].shape == (4, 3, 32)
    for other in (
        replace(PASSAGE, spans=PASSAGE.spans[::-1]),
        replace(PASSAGE, masking=Masking(0.5, "unk")),
    ):
        with pytest.raises(ZeroDivisionError):
            read(moved, [other])
    with (moved / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, 2)
        weights.write(b"\1\2\3\4")
    with pytest.raises(ZeroDivisionError):
        read(moved, [PASSAGE])


def test_one_pass_serves_every_system(tiny_bert, monkeypatch):
    passage = replace(PASSAGE, text=PASSAGE.text + " again")
    read(tiny_bert, [passage], ["markers"])
    monkeypatch.setattr(EncoderSource, "model", lambda _: 1 / 0)
    (kept,) = read(tiny_bert, [passage], ["mentions", "attention", "layer-3"])
    assert kept["layer-3"].shape == (13, 32)


def test_a_model_refuses_an_encoder_that_has_changed(tiny_bert):
    with pytest.raises(InputError, match="files have changed"):
        replace(EncoderSource.find(str(tiny_bert)), revision="older").model()


def test_special_tokens_in_a_text_are_plain_words(tokenizer):
    ids = mark(replace(PASSAGE, text=PASSAGE.text + " [SEP]"), tokenizer, 40).ids
    assert tokenizer.convert_ids_to_tokens(ids[-4:]) == ["[", "sep", "]", "[SEP]"]


def test_masking_spares_the_mentions(tokenizer):
    ids = mark(replace(PASSAGE, masking=Masking(1.0, "mask")), tokenizer, 40).ids
    assert " ".join(tokenizer.convert_ids_to_tokens(ids)) == (
        "[CLS] [UNK] ann ##s [MASK] [UNK] eva [MASK] [UNK] she [MASK] [SEP]"
    )


@pytest.mark.parametrize(("before", "after"), [(0, 90), (90, 0), (90, 90)])
def test_a_long_text_is_cut_around_its_mentions(before, after, tokenizer):
    spans = tuple((start + 4 * before, end + 4 * before) for start, end in PASSAGE.spans)
    tokens = mark(
        EncoderInput("met " * before + PASSAGE.text + " met" * after, spans), tokenizer, 40
    )
    assert len(tokens.ids) == 40
    mentions = [tokenizer.decode([tokens.ids[p] for p in places]) for places in tokens.mentions]
    assert mentions == ["anns", "eva", "she"]


def test_mentions_too_far_apart_are_refused(tokenizer):
    with pytest.raises(InputError, match="x-1: the mentions span 6 tokens"):
        mark(PASSAGE, tokenizer, 10)


STUCK_WRITER = """
import numpy, sys
from datamodules.files.cache import ArrayCache

def save_half(file, array):
    file.write(b"half")
    print("writing", flush=True)
    sys.stdin.read()

numpy.save, cache = save_half, ArrayCache("shared")
for job in cache.claim(["first"]):
    cache.write(job, "part", numpy.arange(3))
"""


def test_a_busy_job_waits_and_a_killed_writer_leaves_no_entry():
    cache, pipe = ArrayCache("shared"), subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", STUCK_WRITER], stdin=pipe, stdout=pipe) as writer:
        assert writer.stdout.readline().strip() == b"writing"
        jobs = cache.claim(["first", "second"])
        assert next(jobs) == "second"
        writer.kill()
    assert list(jobs) == ["first"]
    assert not cache.has("first", "part")
    cache.write("first", "part", np.arange(3))
    assert cache.read("first", "part").tolist() == [0, 1, 2]


def test_a_text_is_parsed_once(spacy_model, monkeypatch):
    text = "Ann thanked Eva. She left."
    (words,) = syntax.parse([text])
    assert words.pos == ["PROPN", "VERB", "PROPN", "PUNCT", "PRON", "VERB", "PUNCT"]
    assert (words.heads, words.sentences) == ([1, 1, 1, 1, 5, 5, 5], [0, 0, 0, 0, 1, 1, 1])
    assert (words.tree_distance(0, 2), words.tree_distance(0, 4)) == (2, 3)
    monkeypatch.setattr(syntax, "_pipeline", lambda: 1 / 0)
    assert syntax.parse([text, text]) == [words, words]


@pytest.mark.parametrize("kept", [0, 20, -1])
def test_a_cut_entry_is_made_again(kept, tiny_bert, spacy_model, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_CACHE", str(tmp_path))
    elmo = ElmoLayers(*write_elmo(tmp_path))
    sentences = [("Ann", "left")]

    def results():
        elmo.prepare([sentences])
        (parts,) = read(tiny_bert, [PASSAGE])
        arrays = [elmo(sentences), *parts.values()]
        parses = [*syntax.parse([PASSAGE.text]), *syntax.parse_sentences([sentences])]
        return [array.tolist() for array in arrays], parses

    expected = results()
    whole = {file: file.read_bytes() for file in tmp_path.rglob("*.npy")}
    assert len({file.relative_to(tmp_path).parts[0] for file in whole}) == 4
    for file, content in whole.items():
        file.write_bytes(content[:kept])
    assert results() == expected
    assert {file: file.read_bytes() for file in whole} == whole


def test_a_missing_parser_is_an_error(monkeypatch):
    monkeypatch.setattr(syntax, "MODEL", "no_such_model")
    with pytest.raises(InputError, match="corefgrid install-spacy-model"):
        syntax.parse(["Ann left."])
