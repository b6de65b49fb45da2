"""Models whose encoder runs on ONNX Runtime."""

import pickle
import shutil

import onnx
import pytest
import torch

import corefgrid
from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.runners.find_model import find_model
from lightning_modules.encoders.int8 import rescale
from tests.jobs.importers.samples import DATA, command, expected, predicted
from tests.jobs.predict.samples import OFFSETS, TEXTS, changed_model, offsets
from tests.stored.release import RELEASE

SOURCE, DOCUMENTS = DATA / "f-coref", DATA / "f-coref" / "expected.jsonl"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    command("export", SOURCE, folder / "first", "--onnx")
    return (folder / "first").rename(folder / "moved")


def loaded(folder):
    with find_model(str(folder)) as model:
        corpus = Corpus("own", {"test": model.recipe.system.task.read(DOCUMENTS)}, "")
        resolver = model.load(corpus).eval()
    return resolver.encoder, resolver.datamodule(corpus).evaluation_inputs("test", [5]).tokens


def test_an_exported_model_gives_its_sources_chains(exported, tmp_path):
    assert predicted(exported, DOCUMENTS, tmp_path) == expected("f-coref")
    assert b"site-packages" not in (exported / "encoder" / "model.onnx").read_bytes()
    encoder, tokens = loaded(exported)
    assert not list(encoder.parameters())
    assert torch.equal(pickle.loads(pickle.dumps(encoder))(tokens), encoder(tokens))


def test_an_export_runs_in_32_bits_and_keeps_the_unfinished_mark(tmp_path, monkeypatch):
    monkeypatch.setattr("lightning_modules.precision.has_bf16", lambda _: True)
    source = changed_model(tmp_path / "source", precision="auto", layer_dropout=0.1)
    (source / "UNFINISHED").touch()
    command("export", source, tmp_path / "exported", "--onnx")
    assert (tmp_path / "exported" / "UNFINISHED").exists()
    model = corefgrid.load(tmp_path / "exported", device="cpu")
    assert model.model.recipe.settings.precision == "32"
    assert list(map(offsets, model.resolve(TEXTS))) == OFFSETS


def test_a_stored_export_of_an_imported_model_predicts_as_it_did(tmp_path):
    stored = RELEASE.parent / "onnx-format-1"
    assert predicted(stored, DOCUMENTS, tmp_path) == expected("f-coref")


def test_int8_multiplies_integers_and_stays_close(tmp_path):
    command("export", SOURCE, tmp_path / "int8", "--onnx", "--int8")
    nodes = onnx.load(tmp_path / "int8" / "encoder" / "model.onnx").graph.node
    assert sum(node.op_type == "MatMulInteger" for node in nodes) == 2 * 6  # each linear layer
    (encoder, tokens), (source, _) = loaded(tmp_path / "int8"), loaded(SOURCE)
    assert encoder.quantized
    assert 0 < (encoder(tokens) - source(tokens)).norm() / source(tokens).norm() < 0.05


def test_rescaling_alone_changes_no_vector():
    encoder, tokens = loaded(SOURCE)
    before = encoder(tokens)
    rescale(encoder.network, encoder.tokenizer, 128)
    assert torch.allclose(encoder(tokens), before, atol=1e-4)


def test_what_cannot_be_done_is_refused(exported, tmp_path):
    span = shutil.copytree(RELEASE / "models" / "span" / "model", tmp_path / "span")
    for arguments, message in [
        (["export", exported, tmp_path / "out", "--onnx"], "already exported"),
        (["export", RELEASE / "models" / "glove", tmp_path / "out", "--onnx"], "only a span model"),
        (["export", span, tmp_path / "out"], "name the format"),
        (["export", span, span, "--onnx"], "a trained model is here"),
        (["export", SOURCE, span, "--onnx"], "a trained model is here"),
        (["import", SOURCE, span], "a trained model is here"),
        (["import", SOURCE, "."], "current folder"),
        (["export", span, tmp_path, "--onnx"], "not a saved model"),
        (["train", "--init", exported, "--corpus", "sample"], "cannot be trained"),
    ]:
        with pytest.raises(InputError, match=message):
            command(*arguments)
    assert list(tmp_path.iterdir()) == [span]
    graph = shutil.copytree(exported, tmp_path / "cut") / "encoder" / "model.onnx"
    graph.write_bytes(graph.read_bytes()[:999])
    with pytest.raises(InputError, match="damaged"):
        corefgrid.load(tmp_path / "cut")
