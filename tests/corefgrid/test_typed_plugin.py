"""The example with a head of its own, from a baseline's weights through a sweep to serving."""

import json

import pytest
import torch
from safetensors.torch import load_file

import corefgrid
from datamodules.corpora import load_corpus
from datamodules.excerpts import excerpts
from datamodules.formats.jsonl import write
from datamodules.plugins import VARIABLE
from tests.commands import ROOT, call, printed, run, runs, store
from tests.tiny import flags

EXAMPLE = ROOT / "examples" / "typed_plugin"
SWEEP = 'from jobs.sweep import main\n\nmain("typed-litbank", {"type_weight": [0.5, 1, 2]})\n'


def test_it_is_short_and_uses_only_public_names():
    source = (EXAMPLE / "typed_plugin.py").read_text()
    lines = [line.split() for line in source.splitlines()]
    imported = {words[1].split(".")[0] for words in lines if words[:1] in (["from"], ["import"])}
    assert len(lines) < 80
    assert imported == {"collections", "dataclasses", "torch", "corefgrid"}
    assert "._" not in source.replace(".__init__", "")


@pytest.mark.slow
@pytest.mark.usefixtures("example_plugins")
def test_it_runs_from_a_baseline_in_a_halving_sweep_and_is_served_as_scored(
    public_data, tiny_encoder, tmp_path, monkeypatch
):
    import mlflow.pyfunc

    monkeypatch.setenv(VARIABLE, "typed_plugin")
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLE), prepend=":")
    litbank, corpus = load_corpus(str(public_data("litbank"))), tmp_path / "lit"
    corpus.mkdir()
    for split, count in {"train": 12, "dev": 3, "test": 3}.items():
        openings = [next(excerpts(document, 120))[1] for document in litbank.split(split)[:count]]
        (corpus / f"{split}.jsonl").write_text("\n".join(write(openings, None)) + "\n")

    tiny = flags(tiny_encoder, encoder_layers=0, frozen_layers=0, precision=32, coref_depth=None)
    tiny += ["--set=max_segment_length=256", "--set=decoding=best-chain", "--set=epochs=6"]
    call("train", "fast-litbank", "--corpus", corpus, "--out", tmp_path / "base", *tiny)
    base, out = tmp_path / "base" / "model", tmp_path / "out"
    (script := tmp_path / "typed_sweep.py").write_text(SWEEP)
    options = "--init", base, "--corpus", corpus, "--set=epochs=3", "--set=task_lr=5e-3"
    done = run(script, *options, "--scheduler=halving", "--out", out, "--json", cwd=tmp_path)
    assert "head.types.weight" in done.stderr
    model = printed(done)["model"]

    card = corefgrid.load(model).model.card
    assert card["init_weights"] == {
        "new": ["head.agreement", "head.types.weight", "head.types.bias"],
        "unused": [],
    }
    first = corefgrid.build("typed-litbank", corpus, init=base)[0].head.types.weight
    assert not torch.allclose(load_file(f"{model}/weights.safetensors")["head.types.weight"], first)

    trials = [key for key, own in runs(out).items() if "train/loss" in own.data.metrics]
    curves = [store(out).get_metric_history(key, "train/type_loss") for key in trials]
    lengths = sorted(len({point.step for point in curve}) for curve in curves)
    assert lengths[0] > 0 and lengths[0] < 3 <= lengths[-1]  # halving stopped a trial early

    # The served model takes raw text, so all three get the words that the tokenizer cuts.
    texts = [" ".join(document.words) for document in load_corpus(str(corpus)).split("test")]
    (tmp_path / "raw.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    call("predict", model, tmp_path / "raw.jsonl", "-o", tmp_path / "predicted.jsonl")
    scored = tmp_path / "scored.jsonl"
    call("evaluate", model, tmp_path / "predicted.jsonl", "--predictions", scored)
    predicted, scored = (
        list(map(json.loads, path.read_text().splitlines()))
        for path in (tmp_path / "predicted.jsonl", scored)
    )
    assert any(len(chain) > 1 for row in predicted for chain in row["clusters"])
    assert [row["clusters"] for row in scored] == [row["clusters"] for row in predicted]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{out}/mlflow.db")
    served = mlflow.pyfunc.load_model(f"runs:/{printed(done)['run']}/model").predict(texts)
    assert [row["chains"] for row in served] == [row["chains"] for row in predicted]
