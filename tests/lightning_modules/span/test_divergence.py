"""A model that diverged is never saved as the best, and never predicts."""

import math

import pytest
import torch
from safetensors.torch import load_file, save_file

from datamodules.errors import InputError
from jobs.models import Model
from lightning_modules.span.resolver import SpanResolver
from tests.lightning_modules.span.training import corpus_of, train
from tests.tiny import STORIES


def diverge(monkeypatch, what, epoch):
    step, batch_end = SpanResolver.training_step, SpanResolver.on_train_batch_end
    scored = SpanResolver.on_validation_epoch_end

    def due(self):
        return self.current_epoch + 1 == epoch

    def bad_loss(self, window, batch_index):
        return step(self, window, batch_index) * (math.nan if due(self) and batch_index else 1)

    def bad_score(self):
        scored(self)
        if due(self):
            self.scores["conll"] = math.nan

    def bad_weight(self, *arguments):  # in [MASK], which is never read, so the loss stays finite
        batch_end(self, *arguments)
        if due(self):
            self.encoder.model.embeddings.word_embeddings.weight.data[4] = math.nan

    name, hook = {
        "the loss": ("training_step", bad_loss),
        "dev/conll": ("on_validation_epoch_end", bad_score),
        "a weight": ("on_train_batch_end", bad_weight),
    }[what]
    monkeypatch.setattr(SpanResolver, name, hook)


@pytest.mark.parametrize("what", ["the loss", "dev/conll", "a weight"])
def test_with_no_finite_epoch_training_fails(recipe, tmp_path, monkeypatch, what):
    diverge(monkeypatch, what, epoch=1)
    with pytest.raises(InputError, match=f"diverged: {what} was not finite in epoch 1"):
        train(recipe, corpus_of(STORIES), tmp_path)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("what", ["the loss", "dev/conll", "a weight"])
def test_it_ends_with_the_best_finite_epoch(recipe, tmp_path, monkeypatch, what):
    diverge(monkeypatch, what, epoch=2)
    first, second = train(recipe, corpus_of(STORIES), tmp_path, epochs=5)
    assert (first.best, second.best, second.last) == (True, False, True)
    assert "diverged, and ends with the model of epoch 1" in second.remark
    assert all(map(math.isfinite, second.metrics.values()))
    weights = load_file(tmp_path / "model" / "weights.safetensors")
    assert all(weight.isfinite().all() for weight in weights.values())


def test_weights_that_are_not_finite_are_refused(recipe, tmp_path):
    train(recipe, corpus_of(STORIES), tmp_path, epochs=1)
    path = tmp_path / "model" / "weights.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(path).items()}
    weights["head.coarse.bilinear.bias"][0] = torch.inf
    save_file(weights, path)
    with pytest.raises(InputError, match=r"weights\.safetensors: .* not finite"):
        Model.open(tmp_path / "model").load(corpus_of(STORIES))
