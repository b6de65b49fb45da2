import math
import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
import transformers

import corefgrid
from datamodules.document import Document
from datamodules.errors import InputError
from jobs.models import Model
from lightning_modules.encoders.frozen_layers import FrozenLayers
from lightning_modules.encoders.loading import load_tokenizer
from lightning_modules.span.resolver import SpanResolver
from tests.lightning_modules.span.training import HARD, corpus_of, predict, train
from tests.tiny import STORIES, document, needs_gpu


def test_it_overfits_and_predicts_the_same_after_saving_and_moving(
    either_head, tiny_encoder, tmp_path
):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    epochs = train(either_head, corpus_of(STORIES), tmp_path, epochs=40, encoder=encoder)
    assert epochs[-1].metrics["dev/best_conll"] == 1

    shutil.rmtree(encoder)
    moved = (tmp_path / "model").rename(tmp_path / "elsewhere")
    assert [d.spans for d in predict(moved, corpus_of(STORIES))] == [d.spans for d in STORIES]
    linked = [[chain for chain in d.spans if len(chain) > 1] for d in STORIES]
    assert [d.spans for d in predict(moved, corpus_of(STORIES, singletons=False))] == linked


def one_step(recipe, **changes):
    """The gradients, and how often the encoder's layer ran."""
    torch.manual_seed(0)
    resolver = SpanResolver.create(recipe.updated(changes).settings, corpus_of(STORIES))
    calls = []
    attention = resolver.encoder.model.encoder.layer[0].attention
    attention.register_forward_pre_hook(lambda *_: calls.append(1))
    window = resolver.datamodule(corpus_of(STORIES)).training_inputs([3], epoch=0)
    resolver.loss(window, 0).backward()
    return {name: weight.grad for name, weight in resolver.named_parameters()}, len(calls)


def test_every_weight_gets_a_gradient_and_checkpointing_changes_none(either_head):
    recipe = either_head.updated({"top_span_ratio": 1})  # so that a wider span is kept
    plain, calls = one_step(recipe)
    checkpointed, calls_with_recomputing = one_step(recipe, gradient_checkpointing=True)
    assert [name for name, gradient in plain.items() if not gradient.any()] == []
    torch.testing.assert_close(plain, checkpointed)
    assert (calls, calls_with_recomputing) == (1, 2)


@pytest.mark.parametrize("hard", HARD.values(), ids=HARD)
def test_a_hard_document_trains_and_evaluates(either_head, tmp_path, hard):
    corpus = corpus_of([hard, Document("empty", ())])
    for epoch in train(either_head, corpus, tmp_path):
        assert all(map(math.isfinite, epoch.metrics.values()))
    resolver = Model.open(tmp_path / "model").load(corpus)
    scores = resolver(resolver.datamodule(corpus).evaluation_inputs("dev", [0]))
    assert scores.candidates[:, 0].isfinite().tolist() == [True] * len(hard.words)
    assert [d.words for d in predict(tmp_path / "model", corpus)] == [hard.words, ()]


def test_more_speakers_and_another_genre_than_training_saw(either_head, tmp_path):
    seen = [replace(d, genre="nw", speakers=("kim",) * len(d.words)) for d in STORIES]
    crowd = document("d", "Ann " * 39 + "She", genre="chat", speakers=tuple(map(str, range(40))))
    corpus = corpus_of(seen, [crowd, seen[0]])
    train(either_head, corpus, tmp_path)
    data = Model.open(tmp_path / "model").load(corpus).datamodule(corpus)
    unseen, known = (data.evaluation_inputs("dev", [index]).layout for index in (0, 1))
    assert (len(unseen.speakers.unique()), unseen.genre, known.genre) == (40, 0, 1)


def test_a_seed_fixes_a_run(recipe, tmp_path):
    def losses(seed):
        epochs = train(recipe, corpus_of(STORIES), tmp_path / str(seed), seed=seed, dropout=0.3)
        return [epoch.metrics["train/loss"] for epoch in epochs]

    assert losses(1) == losses(1) != losses(2)


@pytest.mark.parametrize("precision", ["bf16-mixed", pytest.param("16-mixed", marks=needs_gpu)])
def test_mixed_precision_learns(either_head, tmp_path, precision):
    types = set()

    def note_type(module, inputs, output):
        if isinstance(module, torch.nn.Linear):
            types.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note_type):
        epochs = train(either_head, corpus_of(STORIES), tmp_path, precision=precision, epochs=10)
    assert types == {torch.bfloat16 if precision == "bf16-mixed" else torch.float16}
    assert epochs[-1].metrics["train/loss"] < epochs[0].metrics["train/loss"] * 0.7


def test_patience_stops_a_run_that_no_longer_improves(recipe, tmp_path):
    unlearnable = corpus_of(STORIES, [HARD["no mention"]])
    epochs = train(recipe, unlearnable, tmp_path, epochs=9, patience=2)
    assert [epoch.best for epoch in epochs] == [True, False, False]


ARCHITECTURES = {
    "roberta": {"intermediate_size": 16},
    "distilbert": {"hidden_dim": 16},
    "modernbert": {"intermediate_size": 16, "bos_token_id": 2, "eos_token_id": 3},
    "t5": {"d_ff": 16, "d_kv": 8, "num_decoder_layers": 1},
}
FAST = {"head": "start-to-end", "encoder_layers": 2, "frozen_layers": 1}


@pytest.mark.parametrize(
    ("kind", "changes"),
    [(kind, FAST) for kind in ARCHITECTURES] + [("modernbert", {})],
    ids=[*ARCHITECTURES, "modernbert under the papers' head"],
)
def test_other_architectures_train_and_load(recipe, tiny_encoder, tmp_path, kind, changes):
    shape = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=200, pad_token_id=0, **shape, **ARCHITECTURES[kind]
    )
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path / kind)
    transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path / kind)
    recipe = recipe.updated({"encoder": tmp_path / kind, **changes})
    first, *_, last = train(recipe, corpus_of(STORIES), tmp_path, epochs=8)
    assert last.metrics["train/loss"] < first.metrics["train/loss"]
    assert len(predict(tmp_path / "model", corpus_of(STORIES))) == len(STORIES)
    rounded = corefgrid.load(tmp_path / "model", device="cpu")
    rounded.quantize()
    assert len(rounded.resolve_documents(STORIES)) == len(STORIES)


@pytest.mark.parametrize(
    "changes", [{}, {"gradient_checkpointing": True}, {"encoder_dropout": True}], ids=str
)
def test_the_frozen_cache_changes_no_score(recipe, tiny_encoder, tmp_path, monkeypatch, changes):
    config = transformers.AutoConfig.from_pretrained(tiny_encoder, num_hidden_layers=2)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "bert")
    load_tokenizer(str(tiny_encoder)).save_pretrained(tmp_path / "bert")
    settings = FAST | {"encoder": tmp_path / "bert", "encoder_dropout": False, "epochs": 3}
    made = Mock(wraps=FrozenLayers)
    monkeypatch.setattr("lightning_modules.encoders.transformer.FrozenLayers", made)

    def scores(size):
        own = recipe.updated(settings | changes | {"frozen_cache_mb": size})
        epochs = train(own, corpus_of(STORIES), tmp_path / str(size))
        return [(epoch.metrics["train/loss"], epoch.metrics["dev/conll"]) for epoch in epochs]

    assert scores(1) == scores(0)
    assert made.call_count == ("encoder_dropout" not in changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"max_segment_length": 513}, "at most 512"),
        ({"encoder_layers": 2}, "encoder_layers is 2, but .* has 1"),
        ({"frozen_layers": 1}, "none of the encoder's 1 layers"),
    ],
)
def test_what_the_encoder_cannot_do_is_refused(recipe, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        train(recipe, corpus_of(STORIES), tmp_path, **changes)


def test_layer_dropout_is_refused_where_it_would_do_nothing(recipe, tiny_encoder, tmp_path):
    transformers.AutoConfig.for_model("distilbert").save_pretrained(tmp_path)
    load_tokenizer(str(tiny_encoder)).save_pretrained(tmp_path)
    for changes in ({"layer_dropout": 0.1}, {"head": "f-coref"}):
        with pytest.raises(InputError, match="a distilbert encoder"):
            SpanResolver.check(recipe.updated({"encoder": tmp_path, **changes}).settings)


def test_a_run_loads_its_tokenizer_once(recipe, tmp_path, monkeypatch):
    transformers.AutoModel.from_pretrained(recipe.settings.encoder).save_pretrained(tmp_path / "e")
    load_tokenizer(recipe.settings.encoder).save_pretrained(tmp_path / "e")
    recipe = recipe.updated({"encoder": tmp_path / "e", "epochs": 1})
    load = Mock(wraps=transformers.AutoTokenizer.from_pretrained)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", load)
    SpanResolver.check(recipe.settings)
    train(recipe, corpus_of(STORIES), tmp_path)
    assert load.call_count == 1
