"""Encoders whose relative positions come after their layers, and whose padded rows are zero."""

import pytest
import torch
from transformers import AutoConfig, AutoModel

from lightning_modules.encoders.loading import load_tokenizer
from lightning_modules.encoders.onnx_encoder import exported
from lightning_modules.encoders.transformer import TransformerEncoder
from tests.jobs.trials.resuming import trained
from tests.tiny import write_corpus

V3 = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "norm_rel_ebd": "layer_norm"}
OPTIONS = {"deberta-v2": V3 | {"position_buckets": 8}, "deberta": V3, "mpnet": {}}


def encoder_of(kind, tiny_encoder, layers=2):
    torch.manual_seed(0)
    tokenizer = load_tokenizer(str(tiny_encoder))
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        kind, vocab_size=len(tokenizer), num_hidden_layers=layers, **sizes, **OPTIONS[kind]
    )
    return TransformerEncoder(AutoModel.from_config(config), tokenizer)


@pytest.mark.parametrize("kind", OPTIONS)
def test_frozen_layers_need_no_backward_pass(kind, tiny_encoder):
    encoder = encoder_of(kind, tiny_encoder)
    encoder.freeze(1)
    states = encoder.model(torch.arange(5, 12)[None], output_hidden_states=True).hidden_states
    assert [state.requires_grad for state in states] == [False, False, True]


def test_a_checkpoint_that_trained_the_positions_resumes(
    recipe, tiny_encoder, tmp_path, monkeypatch
):
    encoder = encoder_of("deberta-v2", tiny_encoder)
    encoder.model.save_pretrained(tmp_path / "encoder")
    encoder.tokenizer.save_pretrained(tmp_path / "encoder")
    changes = {"encoder": tmp_path / "encoder", "frozen_layers": 1}
    recipe = recipe.updated(changes, str(write_corpus(tmp_path / "corpus")))
    with monkeypatch.context() as earlier:
        earlier.setattr("lightning_modules.encoders.transformer._POSITIONS_LAST", ())
        trained(recipe, tmp_path / "old", until=1)
    assert list(trained(recipe, tmp_path / "new", tmp_path / "old" / "1.ckpt")) == [2]


@pytest.mark.slow
def test_it_exports_in_8_bits(tiny_encoder, tmp_path):
    encoder, ids = encoder_of("deberta-v2", tiny_encoder, 1).eval(), torch.arange(5, 17).view(2, 6)
    mask = torch.tensor([[1] * 6, [1] * 4 + [0] * 2])
    expected = encoder.states(ids, mask).detach()[mask == 1]
    found = exported(encoder, tmp_path, 16, int8=True).states(ids, mask)[mask == 1]
    assert (found - expected).norm() < 0.05 * expected.norm()
