"""coref-hoi's and Joshi et al.'s checkpoints, against what those tools gave for them."""

import json
import random
import shutil
from contextlib import suppress
from unittest.mock import Mock

import pytest
import torch

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.importers.tensorflow_checkpoint import read_checkpoint
from jobs.models import Model
from lightning_modules.span.decoding import decode
from tests.jobs.importers.samples import (
    DATA,
    HOI,
    HOI_ENCODER,
    as_sets,
    command,
    predicted,
    rows_of,
)

DOCUMENTS = DATA / "documents.jsonl"


@pytest.mark.parametrize(("tool", "depth"), [("coref-hoi", 2), ("coref-hoi", 1), ("joshi", 2)])
def test_a_checkpoint_gives_its_tools_clusters(tool, depth, tmp_path):
    source = [DATA / "joshi"] if tool == "joshi" else [HOI, HOI_ENCODER]
    if depth == 1:
        source[0] = tmp_path / "model_no_gate.bin"
        torch.save({k: v for k, v in torch.load(HOI).items() if "gate" not in k}, source[0])
    assert "CC BY-NC 4.0" in " ".join(command("import", *source, tmp_path / "model").split())
    model, theirs = Model.open(tmp_path / "model"), rows_of(DATA / tool / "expected.jsonl")
    corpus = Corpus("own", {"test": model.recipe.system.task.read(DOCUMENTS)}, "")
    resolver = model.load(corpus).eval()
    data, in_words = resolver.datamodule(corpus), predicted(model.folder, DOCUMENTS, tmp_path)
    assert len(theirs) == 40
    for index, (row, found) in enumerate(zip(theirs, in_words, strict=True)):
        window, words = data.evaluation_inputs("test", [index]), row["subtoken_map"]
        assert window.origins.tolist() == words
        chains = [[m.span for m in chain] for chain in decode(resolver(window), singletons=False)]
        assert as_sets(chains) == as_sets(row[f"depth_{depth}"])
        mapped = [{(words[a], words[b]) for a, b in chain} for chain in row[f"depth_{depth}"]]
        if sum(map(len, mapped)) == len(set().union(*mapped)):  # no span is in two chains
            assert found == as_sets(chain for chain in mapped if len(chain) > 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([HOI], "12 wide.*--encoder"),
        ([HOI, f"--encoder={DATA / 'lingmess'}"], "do not fit together"),
        ([HOI, HOI_ENCODER, "--set=ffnn_size=3"], "cannot set ffnn_size"),
        ([HOI, HOI_ENCODER, "--set=max_segment_length=99"], "reads at most 24"),
        ([DATA / "joshi", HOI_ENCODER], "--encoder is for coref-hoi"),
        ([DOCUMENTS], "named tensors alone|cannot read its tensors"),
        ([DATA], "no checkpoint"),
    ],
)
def test_a_wrong_source_is_refused_and_nothing_is_written(arguments, message, tmp_path):
    with pytest.raises(InputError, match=message):
        command("import", *arguments, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_cluster_merging_is_refused_by_name(tmp_path):
    tensors = torch.load(HOI) | {"cluster_score_ffnn.0.bias": torch.zeros(3)}
    torch.save(tensors, tmp_path / "model_merging.bin")
    with pytest.raises(InputError, match=r"cluster_score_ffnn.*cluster merging"):
        command("import", tmp_path, tmp_path / "model", HOI_ENCODER)


def test_a_checkpoint_is_not_replaced_and_must_be_imported_first(tmp_path):
    folder = shutil.copytree(DATA / "joshi", tmp_path / "joshi")
    with pytest.raises(InputError, match="is not a saved model"):
        command("import", folder / "model.max.ckpt", folder)
    with pytest.raises(InputError, match="corefgrid import"):
        predicted(folder, DOCUMENTS, tmp_path)


def test_a_damaged_tensorflow_checkpoint_raises_no_other_error(tmp_path):
    folder, draw = shutil.copytree(DATA / "joshi", tmp_path / "joshi"), random.Random(0)
    index, (values,) = folder / "model.max.ckpt.index", folder.glob("*.data-*")
    whole = index.read_bytes()
    for _ in range(60):
        at = draw.randrange(len(whole))
        index.write_bytes(whole[:at] + draw.randbytes(1) + whole[at + draw.randrange(2) :])
        with suppress(InputError):
            read_checkpoint(index, lambda name: name.endswith("bias"))
    index.write_bytes(whole)
    values.write_bytes(values.read_bytes()[:999])
    with pytest.raises(InputError, match="is cut short"):
        command("import", index, tmp_path / "model")


def test_an_import_replaces_another_through_a_link_and_may_drop_the_gate(tmp_path):
    command("import", DATA / "joshi", tmp_path / "model")
    (link := tmp_path / "link").symlink_to(tmp_path / "model")
    command("import", DATA / "joshi", link, "--set=coref_depth=1")
    assert sorted(tmp_path.iterdir()) == [link, link.resolve()]
    assert any(predicted(link, DOCUMENTS, tmp_path))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": "32"}, "hidden_size"),
        ({"hidden_act": "nothing"}, "nothing"),
        ({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}, "custom code"),
    ],
    ids=["type", "activation", "code"],
)
def test_a_wrong_config_is_refused_and_no_code_is_offered(changes, message, tmp_path, monkeypatch):
    config = shutil.copytree(DATA / "f-coref", tmp_path / "source") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | changes))
    monkeypatch.setattr("builtins.input", asked := Mock(return_value="n"))
    with pytest.raises(InputError, match=message):
        command("import", config.parent, tmp_path / "model")
    assert not asked.called


def test_joshis_text_files_may_come_from_windows_but_not_be_cut_short(tmp_path):
    folder = shutil.copytree(DATA / "joshi", tmp_path / "joshi")
    for path in (folder / "vocab.txt", folder / "bert_config.json"):
        path.write_text(path.read_text() + "\n\n", encoding="utf-8-sig", newline="\r\n")
    command("import", folder, tmp_path / "windows")
    command("import", DATA / "joshi", tmp_path / "clean")
    for name in ("tokenizer.json", "config.json"):
        assert (
            len({(tmp_path / m / "encoder" / name).read_text() for m in ("windows", "clean")}) == 1
        )
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n")
    with pytest.raises(InputError, match=r"vocab\.txt: it has 2 lines"):
        command("import", folder, tmp_path / "short")
