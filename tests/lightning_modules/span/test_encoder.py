import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from datamodules.batching.segments import Segmenter
from datamodules.errors import InputError
from lightning_modules.encoders import transformer
from lightning_modules.encoders.frozen_layers import FAMILIES
from lightning_modules.encoders.frozen_source import EncoderSource
from lightning_modules.encoders.loading import load_tokenizer
from lightning_modules.encoders.transformer import TransformerEncoder
from tests.tiny import document

TEXT = document(
    "d", "Ann met Bob . | She left . | Eva saw the cooks . | He left | a cook met Eva ."
)


def write_model(folder, tiny_encoder, kind="bert", **more):
    shape = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32}
    ids = {"vocab_size": 200, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    config = transformers.AutoConfig.for_model(kind, num_hidden_layers=3, **shape, **ids, **more)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder)
    load_tokenizer(str(tiny_encoder)).save_pretrained(folder)
    return model


def tokens_of(encoder, segments=slice(None)):
    segmenter = Segmenter(encoder.tokenizer, 8)
    return segmenter.pad(segmenter.segments(TEXT)[segments])


def word_means(states, tokens):
    return torch.stack([states[tokens.token_words == w].mean(0) for w in range(tokens.word_count)])


@pytest.mark.parametrize("room", [1, 16, 512])
def test_batches_by_length_give_the_vectors_of_one_padded_batch(tiny_encoder, monkeypatch, room):
    monkeypatch.setattr(transformer, "_CPU_TOKENS", room)
    encoder = TransformerEncoder.pretrained(str(tiny_encoder)).eval()
    tokens = tokens_of(encoder)
    states = encoder.model(tokens.token_ids, tokens.attention_mask).last_hidden_state
    torch.testing.assert_close(encoder(tokens), word_means(states, tokens))


def test_a_cut_encoder_gives_the_whole_ones_middle_layer(tiny_encoder, tmp_path):
    whole = write_model(tmp_path, tiny_encoder)
    encoder = TransformerEncoder.pretrained(str(tmp_path), layers=2).eval()
    tokens = tokens_of(encoder)
    states = whole(tokens.token_ids, tokens.attention_mask, output_hidden_states=True).hidden_states
    torch.testing.assert_close(encoder(tokens), word_means(states[2], tokens))


@pytest.mark.parametrize(
    ("kind", "trained"), [("bert", ("encoder.layer.2.",)), ("modernbert", ("layers.2.", "final_"))]
)
def test_freezing_leaves_the_upper_layers_alone_to_train(tiny_encoder, tmp_path, kind, trained):
    write_model(tmp_path, tiny_encoder, kind)
    encoder = TransformerEncoder.pretrained(str(tmp_path))
    encoder.freeze(2)
    encoder(tokens_of(encoder))[0, 0].backward()
    weights = dict(encoder.model.named_parameters())
    reached = [name for name, weight in weights.items() if weight.grad is not None]
    assert reached == [name for name in weights if name.startswith(trained)]


@pytest.mark.parametrize("kind", FAMILIES)
def test_cached_frozen_layers_give_the_same_vectors_and_run_once(tiny_encoder, tmp_path, kind):
    write_model(tmp_path, tiny_encoder, kind)
    encoder, calls = TransformerEncoder.pretrained(str(tmp_path)).eval(), []
    first, second = tokens_of(encoder), tokens_of(encoder, slice(1, 3))
    expected = encoder(first), encoder(second)
    encoder.model.encoder.layer[1].register_forward_pre_hook(lambda *_: calls.append(1))
    encoder.cache_frozen(2, max_bytes=first.token_ids.numel() * 32 * 4)  # for one batch alone
    for _ in range(3):
        assert all(map(torch.equal, (encoder(first), encoder(second)), expected))
    assert len(calls) == 1 + 3


@pytest.mark.parametrize("kind", FAMILIES)
def test_dropout_on_outputs_is_in_the_trained_layers_alone(tiny_encoder, tmp_path, kind):
    write_model(tmp_path, tiny_encoder, kind)
    encoder = TransformerEncoder.pretrained(str(tmp_path))
    encoder.freeze(2)
    encoder.remove_dropout()
    encoder.drop_outputs(0.4)
    ids = tokens_of(encoder).token_ids
    first, second = (encoder.model(ids, output_hidden_states=True).hidden_states for _ in range(2))
    assert list(map(torch.equal, first, second)) == [True, True, True, False]


@pytest.mark.parametrize(("amx", "kernel"), [(False, "eager"), (True, "sdpa")])
def test_bf16_attention_is_fused_only_with_amx(tiny_encoder, monkeypatch, amx, kernel):
    capabilities = {**torch.cpu.get_capabilities(), "avx512_bf16": True, "amx_bf16": amx}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    encoder = TransformerEncoder.pretrained(str(tiny_encoder)).eval()
    tokens = tokens_of(encoder)  # with padding
    exact = encoder(tokens)
    with torch.autocast("cpu"):
        torch.testing.assert_close(encoder(tokens), exact, atol=0.03, rtol=0)
    assert encoder.model.config._attn_implementation == kernel
    assert torch.equal(encoder(tokens), exact)


def test_layers_that_share_their_weights_cannot_be_frozen_apart(tiny_encoder, tmp_path):
    write_model(tmp_path, tiny_encoder, "albert")
    with pytest.raises(InputError, match="share their weights"):
        TransformerEncoder.pretrained(str(tmp_path)).freeze(1)


@torch.inference_mode()
def test_int8_is_close_and_a_segment_does_not_depend_on_its_neighbours(tiny_encoder):
    encoder = TransformerEncoder.pretrained(str(tiny_encoder)).eval()
    exact = encoder(tokens_of(encoder))
    encoder.quantize()
    rounded, alone = encoder(tokens_of(encoder)), encoder(tokens_of(encoder, slice(1)))
    assert 0 < (rounded - exact).abs().max() < 0.02
    assert torch.equal(alone, rounded[: len(alone)])


@pytest.mark.parametrize(
    "load",
    [TransformerEncoder.pretrained, lambda name: EncoderSource.find(name).model()],
    ids=["trained", "frozen"],
)
def test_a_checkpoint_that_lacks_a_weight_is_refused(tiny_encoder, tmp_path, load):
    path = shutil.copytree(tiny_encoder, tmp_path / "encoder") / "model.safetensors"
    weights = {name: w.clone() for name, w in load_file(path).items() if "pooler" not in name}
    save_file(weights, path)
    load(str(path.parent))  # nothing uses the pooler

    del weights["encoder.layer.0.output.dense.weight"]
    save_file(weights, path)
    with pytest.raises(InputError, match=r"lacks 1 weights, such as encoder\.layer\.0\.output"):
        load(str(path.parent))


def test_a_tokenizer_is_loaded_again_once_its_folder_has_changed(tiny_encoder, tmp_path):
    folder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    assert "zebra" not in load_tokenizer(str(folder)).get_vocab()
    with (folder / "vocab.txt").open("a") as vocabulary:
        vocabulary.write("zebra\n")
    assert "zebra" in load_tokenizer(str(folder)).get_vocab()


def test_no_model_is_set_to_download_kernels(tiny_encoder):
    name = str(tiny_encoder)
    encoders = TransformerEncoder.pretrained(name), TransformerEncoder.restore(tiny_encoder)
    models = [*(encoder.model for encoder in encoders), EncoderSource.find(name).model()]
    assert [model.use_kernels for model in models] == [False] * 3


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "mpnet", "longformer"])
@torch.inference_mode()
def test_the_longest_input_is_what_the_encoder_can_read(tiny_encoder, tmp_path, kind):
    window = {"attention_window": 4} if kind == "longformer" else {}
    model = write_model(tmp_path, tiny_encoder, kind, max_position_embeddings=34, **window)
    draws, limit = torch.get_rng_state(), transformer.max_length(str(tmp_path))
    assert torch.equal(torch.get_rng_state(), draws)
    model(torch.full((1, limit), 7))
    with pytest.raises((IndexError, RuntimeError)):
        model(torch.full((1, limit + 1), 7))
    assert EncoderSource.find(str(tmp_path)).max_length() == limit


def test_a_tokenizer_that_is_only_a_sentencepiece_file_loads(tmp_path):
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(map(" ".join, TEXT.sentences)),
        model_prefix=tmp_path / "spiece",
        vocab_size=30,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    transformers.T5Config().save_pretrained(tmp_path)
    own = sentencepiece.SentencePieceProcessor(str(tmp_path / "spiece.model"))
    assert load_tokenizer(str(tmp_path)).tokenize("Eva left") == own.encode_as_pieces("Eva left")
