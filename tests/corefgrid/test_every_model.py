"""What must hold for every trained system, every head and both example plugins."""

import json
from pathlib import Path

import pytest
import torch
from pytorch_lightning import Callback

from datamodules.formats.gap import read_answers
from jobs.presets import SYSTEMS, find_preset
from jobs.runners.loops import fit
from lightning_modules.span.heads import BUILT_IN
from tests.commands import call
from tests.gpu.recipes import NAMES, tiny_recipe
from tests.stored.conftest import stored_inputs  # noqa: F401
from tests.tiny import SETTINGS, write_typed_corpus

SPAN_MODELS = {
    **{head: ("small-sample", {"head": head}) for head in (*BUILT_IN, "tagger", "typed")},
    "focal plugin": ("focal-sample", {}),
    "typed plugin": ("typed-litbank", {"encoder_layers": 0, "frozen_layers": 0, "precision": 32}),
    "added layer": ("layered", {}),
}


class Weights(Callback):
    def on_train_start(self, trainer, module):
        self.trainable = {name: w for name, w in module.named_parameters() if w.requires_grad}
        self.first = {name: weight.detach().clone() for name, weight in self.trainable.items()}

    def unchanged(self):
        return [name for name, w in self.trainable.items() if torch.equal(w, self.first[name])]


def answers(path):
    if path.suffix == ".csv":
        found = read_answers(path).items()
        return {(key, at): p for key, a in found for at, p in enumerate(a.probabilities)}
    rows = list(map(json.loads, path.read_text().splitlines()))
    assert any(row["clusters"] for row in rows)
    return {row["doc_key"]: str(row["clusters"]) for row in rows}


@pytest.mark.usefixtures("stored_inputs", "example_plugins")
@pytest.mark.parametrize("name", [*NAMES, *SPAN_MODELS])
def test_every_weight_is_trained_and_predict_equals_evaluate(name, tiny_encoder, tmp_path):
    if name in SPAN_MODELS:
        preset, changes = SPAN_MODELS[name]
        changes = SETTINGS | {"encoder": tiny_encoder, "epochs": 5} | changes
        corpus = write_typed_corpus(tmp_path / "typed", "PER", "ORG")
        recipe = find_preset(preset).updated(changes, str(corpus))
    else:
        recipe = tiny_recipe(name, epochs=2 if name.startswith("gap") else 6)
    weights = Weights()
    fit(recipe, recipe.load_corpus(), tmp_path, lambda event: None, callbacks=[weights])
    assert weights.trainable or name == "gap-trees"
    assert weights.unchanged() == []

    (source,) = Path(recipe.corpus).glob("test.*")
    suffix = ".csv" if source.suffix == ".tsv" else ".jsonl"
    scored, served = tmp_path / f"scored{suffix}", tmp_path / f"served{suffix}"
    call("evaluate", tmp_path / "model", recipe.corpus, "--predictions", scored)
    call("predict", tmp_path / "model", source, "-o", served)
    assert answers(served) == pytest.approx(answers(scored), abs=1e-6)


@pytest.mark.usefixtures("stored_inputs")
def test_no_trained_system_is_left_out():
    tried = {tiny_recipe(name).system.name for name in NAMES}
    trained = {name for name, system in SYSTEMS.items() if system.trained}
    assert tried == trained - {"ensemble", "gap-ensemble"}  # which are made of trained models
