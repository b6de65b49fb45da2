"""A training that is broken off after any epoch goes on to exactly where it would have got."""

import pytest
import torch
from safetensors.torch import load_file

from datamodules.errors import InputError
from jobs.presets import find_preset
from tests.jobs.trials.resuming import check_resuming, trained
from tests.lightning_modules.lstm import tiny as lstm
from tests.lightning_modules.ranker import tiny as ranker
from tests.tiny import SETTINGS, needs_gpu, write_corpus


def tiny_recipe(encoder, folder, **changes):
    noisy = {"encoder": encoder, "dropout": 0.3, "encoder_dropout": True, "epochs": 4}
    corpus = str(write_corpus(folder / "corpus"))
    return find_preset("small-sample").updated(SETTINGS | noisy | changes, corpus)


def test_a_span_model_goes_on_from_every_epoch(tiny_encoder, tmp_path):
    check_resuming(tiny_recipe(tiny_encoder, tmp_path, max_training_segments=1), tmp_path)


@pytest.mark.parametrize("system", ["glove", "elmo", "stanford"])
def test_the_other_resolvers_go_on_from_every_epoch(system, tmp_path):
    if system == "stanford":
        settings = ranker.settings(tmp_path) | {"epochs": 6}  # so that each stage is broken into
    else:
        settings = lstm.settings(system, tmp_path) | {"epochs": 3, "lstm_dropout": 0.2}
    corpus = str(write_corpus(tmp_path / "corpus"))
    recipe = find_preset(f"{system}-ace").updated(settings | {"dropout": 0.2}, corpus)
    check_resuming(recipe, tmp_path)


def test_patience_counts_the_epochs_before_the_break(tiny_encoder, tmp_path):
    stuck = {"task_lr": 1e-9, "encoder_lr": 1e-9, "patience": 2, "epochs": 9}
    assert list(check_resuming(tiny_recipe(tiny_encoder, tmp_path, **stuck), tmp_path)) == [1, 2, 3]


def test_running_out_of_memory_gives_advice(tiny_encoder, tmp_path):
    recipe = tiny_recipe(tiny_encoder, tmp_path, ffnn_size=10**13)
    with pytest.raises(InputError, match=r"out of memory.*gradient_checkpointing.*ffnn_size"):
        trained(recipe, tmp_path / "out")


@needs_gpu
@pytest.mark.parametrize("precision", ["32", "bf16-mixed"])
def test_a_gpu_goes_on_from_a_checkpoint(precision, tiny_encoder, tmp_path):
    if precision != "32" and not torch.cuda.is_bf16_supported():
        pytest.skip("needs a GPU with bfloat16")
    recipe = tiny_recipe(tiny_encoder, tmp_path, precision=precision)
    torch.cuda.reset_peak_memory_stats()
    whole = trained(recipe, tmp_path / "whole")
    rest = trained(recipe, tmp_path / "rest", tmp_path / "whole" / "2.ckpt")
    assert torch.cuda.max_memory_allocated() > 0
    # A GPU adds in no fixed order.
    assert rest[3][0]["train/loss"] == pytest.approx(whole[3][0]["train/loss"], rel=0.02)
    weights = load_file(tmp_path / "whole" / "model" / "weights.safetensors")
    assert all(weight.isfinite().all() for weight in weights.values())
