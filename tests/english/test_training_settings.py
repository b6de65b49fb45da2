"""Adapters, averaged epochs, label smoothing, and checkpoints without frozen weights."""

import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback
from safetensors.torch import load_file, save_file
from torch.nn.functional import cross_entropy

import corefgrid
from jobs.presets import find_preset
from jobs.runners.loops import fit
from lightning_modules.span.loss import coreference_loss
from lightning_modules.span.scores import Scores, earlier_links
from tests.commands import call
from tests.english.samples import TEXT, texts
from tests.hub import FIRST, NAME, SECOND, publish  # noqa: F401
from tests.tiny import SETTINGS, write_corpus, write_encoder


@pytest.fixture
def trained(tiny_encoder, tmp_path):
    """Trains, and returns the last weights of the module."""
    corpus = str(write_corpus(tmp_path / "corpus"))

    def train(name, checkpoint=None, pause_at=0, callbacks=(), **changes):
        given = SETTINGS | {"encoder": tiny_encoder, "head": "start-to-end"} | changes
        recipe = find_preset("small-sample").updated(given, corpus)
        last = {}

        def as_in_train(_, module):
            module.checkpoints_hold_assets = False

        watch = LambdaCallback(
            on_fit_start=as_in_train, on_fit_end=lambda _, module: last.update(module.state_dict())
        )
        options = {"callbacks": [watch, *callbacks], "pause_at": pause_at}
        fit(recipe, recipe.load_corpus(), tmp_path / name, lambda _: None, checkpoint, **options)
        return last

    return train


def test_only_the_adapters_of_the_encoder_are_trained(trained, tiny_encoder):
    last, before = trained("a", adapter_rank=2), load_file(tiny_encoder / "model.safetensors")
    encoder = {k.removeprefix("encoder.model."): w for k, w in last.items() if "encoder." in k}
    adapters = [weight for name, weight in encoder.items() if "lora_B" in name]
    assert len(adapters) == 6  # query, key, value, and three dense layers
    assert all(weight.any() for weight in adapters)
    own = {k.replace("base_layer.", ""): w for k, w in encoder.items() if "lora_" not in k}
    assert own and all(weight.equal(before[name]) for name, weight in own.items())


def test_adapters_can_be_added_to_a_model_that_had_none(trained, tmp_path):
    before = trained("plain")
    module, _ = corefgrid.build("small-sample", init=tmp_path / "plain", adapter_rank=2)
    own = {
        k.replace("base_layer.", ""): w for k, w in module.state_dict().items() if "lora_" not in k
    }
    torch.testing.assert_close(own, before)


def test_a_loaded_model_has_its_adapters_merged_and_exports(of_mix, tmp_path):
    name = "encoder.model.encoder.layer.0.output.dense"
    saved = load_file(of_mix / "weights.safetensors")
    change = saved[f"{name}.lora_B.default.weight"] @ saved[f"{name}.lora_A.default.weight"]
    model = corefgrid.load(of_mix)
    merged = model._inference.resolver.state_dict()[f"{name}.weight"]
    torch.testing.assert_close(merged, saved[f"{name}.base_layer.weight"] + change)
    call("export", of_mix, tmp_path / "onnx", "--onnx")
    assert texts(corefgrid.load(tmp_path / "onnx").resolve(TEXT)) == texts(model.resolve(TEXT))


def test_a_checkpoint_lacks_the_frozen_weights_and_resumes_to_the_same_end(trained, tmp_path):
    changes, checkpoint = {"adapter_rank": 2, "epochs": 4, "average_epochs": 3}, tmp_path / "c.ckpt"
    trained("paused", checkpoint, pause_at=2, **changes)
    kept = [name for name in torch.load(checkpoint)["state_dict"] if name.startswith("encoder.")]
    assert kept and all("lora_" in name for name in kept)
    resumed, whole = trained("paused", checkpoint, **changes), trained("whole", **changes)
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_the_last_epoch_ends_with_the_mean_of_the_last_ones(trained):
    each = []

    def note(_, module):
        each.append({name: w.detach().clone() for name, w in module.named_parameters()})

    trained("plain", epochs=3, callbacks=[LambdaCallback(on_train_epoch_end=note)])
    averaged = trained("averaged", epochs=3, average_epochs=2)
    for name in each[0]:
        torch.testing.assert_close(averaged[name], (each[1][name] + each[2][name]) / 2)


def test_smoothing_is_torchs_where_each_span_has_one_right_link():
    torch.manual_seed(0)
    antecedents, links = earlier_links(torch.randn(3, 3))
    at, unused = torch.arange(3), torch.zeros(3, 1)
    scores = Scores(
        starts=at,
        ends=at,
        mentions=at,
        antecedents=antecedents,
        links=links,
        word_vectors=unused,
        span_vectors=unused,
    )
    expected = sum(
        cross_entropy(links[span, : span + 1], torch.tensor(right), label_smoothing=0.2)
        for span, right in enumerate([0, 0, 1])
    )
    torch.testing.assert_close(
        coreference_loss(scores, torch.tensor([[1], [2], [1]]), 0.2), expected
    )


def test_a_model_of_trained_weights_alone_finds_the_rest_at_its_commit(
    trained,
    publish,  # noqa: F811
    tiny_encoder,
    tmp_path,
):
    publish(tiny_encoder, FIRST)
    trained("a", encoder=NAME, adapter_rank=2, epochs=8)
    whole, small = tmp_path / "a" / "model", tmp_path / "small"
    call("export", whole, small, "--trained-only")
    encoder = [name for name in load_file(small / "weights.safetensors") if "encoder." in name]
    assert encoder and all("lora_" in name for name in encoder)

    call("ensemble", small, whole, "--out", small, status=2)
    newer = write_encoder(tmp_path / "newer")
    weights = load_file(newer / "model.safetensors")
    save_file({name: -w for name, w in weights.items()}, newer / "model.safetensors")
    publish(newer, SECOND)
    model = corefgrid.load(small)
    expected = load_file(whole / "weights.safetensors")
    found = load_file(model.model.folder / "weights.safetensors")
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-6)
    assert texts(model.resolve(TEXT)) == texts(corefgrid.load(whole).resolve(TEXT)) != []


def test_a_local_encoder_cannot_be_left_out(of_mix, tmp_path):
    done = call("export", of_mix, tmp_path / "small", "--trained-only", status=2)
    assert "not on the Hub" in done.stderr
    assert not (tmp_path / "small").exists()
