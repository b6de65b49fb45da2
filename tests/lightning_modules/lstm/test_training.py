import math
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from pytorch_lightning import Trainer

from datamodules.document import Document
from datamodules.errors import InputError
from jobs.models import Model
from jobs.presets import find_preset
from lightning_modules.encoders.elmo import Elmo
from lightning_modules.inference import Inference
from lightning_modules.windowing import Windowing
from tests.jobs.trials.resuming import check_resuming
from tests.lightning_modules.lstm import tiny
from tests.lightning_modules.span.training import HARD, corpus_of, predict, train
from tests.tiny import STORIES, document, needs_gpu, save_untrained, write_corpus

NO_DROPOUT = {"dropout": 0, "lexical_dropout": 0, "lstm_dropout": 0}
CORPUS = corpus_of(STORIES)
NEW = document("new", "Zoe met the baker . | Zoë saw -LRB- qwerty \ud83d")
only_glove = pytest.mark.parametrize("recipe", ["glove"], indirect=True)
only_elmo = pytest.mark.parametrize("recipe", ["elmo"], indirect=True)


@pytest.fixture(params=["glove", "elmo"])
def recipe(request, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_CACHE", str(tmp_path / "files" / "cache"))
    changes = tiny.settings(request.param, tmp_path / "files")
    return find_preset(f"{request.param}-ontonotes").updated(changes)


def create(recipe, **changes):
    torch.manual_seed(0)
    return recipe.system.resolver_class.create(recipe.updated(changes).settings, CORPUS)


def window(resolver, text):
    return resolver.datamodule(corpus_of([text])).evaluation_inputs("dev", [0])


def test_it_overfits_and_the_saved_model_resolves_the_corpus(recipe, tmp_path):
    epochs = train(recipe, CORPUS, tmp_path, epochs=40, **NO_DROPOUT)
    assert epochs[-1].metrics["dev/best_conll"] == 1
    assert [d.spans for d in predict(tmp_path / "model", CORPUS)] == [d.spans for d in STORIES]

    resolver = Model.open(tmp_path / "model").load(CORPUS).eval()
    together = Inference(resolver, Windowing(), singletons=True)(STORIES)
    assert [d.spans for d in together] == [d.spans for d in STORIES]
    (windowed,) = Inference(resolver, Windowing(window=4), singletons=True)(STORIES[:1], raw=True)
    # A memory changes the distances that were learned by heart, so either name may take "She".
    assert windowed.spans in ([[(0, 0), (4, 4)], [(2, 2)]], [[(0, 0)], [(2, 2), (4, 4)]])


@pytest.mark.parametrize("stand_in", [False, True])
def test_a_moved_model_needs_no_file_for_unseen_words(recipe, stand_in, tiny_encoder, tmp_path):
    if stand_in:
        encoder = shutil.copytree(tiny_encoder, tmp_path / "files" / "encoder")
        recipe = recipe.updated({"context_vectors": encoder, "head_vectors": encoder})
    resolver = create(recipe).eval()
    inputs = window(resolver, NEW)
    assert inputs.tokens.context_vectors[inputs.tokens.spellings[0]].norm() > 0.99
    before = resolver(inputs)
    save_untrained(resolver, recipe, CORPUS, tmp_path / "model")

    moved = shutil.copytree(tmp_path / "model", tmp_path / "elsewhere")
    for name in ("files", "model"):
        shutil.rmtree(tmp_path / name)
    loaded = Model.open(moved).load(CORPUS).eval()
    shutil.rmtree(moved)
    after = loaded(window(loaded, NEW))
    torch.testing.assert_close(vars(after), vars(before), atol=0, rtol=0)


@only_elmo
def test_a_model_with_an_emptied_file_is_refused(recipe, tmp_path):
    save_untrained(create(recipe), recipe, CORPUS, tmp_path / "model")
    not_loaded = {"model.json", "README.md", "training_texts.txt", ".corefgrid.json"}
    files = [path for path in (tmp_path / "model").rglob("*.*") if path.name not in not_loaded]
    assert len(files) == 12
    for path in files:
        content = path.read_bytes()
        path.write_bytes(b"")
        with pytest.raises(InputError):
            Model.open(tmp_path / "model").load(CORPUS)
        path.write_bytes(content)


def test_every_weight_gets_a_gradient(recipe):
    resolver = create(recipe, **NO_DROPOUT)
    resolver.loss(window(resolver, STORIES[3]), 0).backward()
    idle = {name for name, weight in resolver.named_parameters() if not weight.grad.any()}
    assert idle <= {"head.mentions.attention.bias"}  # a softmax ignores it, but for rounding


def test_the_papers_sizes(tmp_path):
    path = tiny.write_vectors(tmp_path / "wide.txt", 300)
    resolver = create(find_preset("glove-ontonotes"), context_vectors=path, head_vectors=path)
    layers = [tuple(layer.input_weight.shape) for layer in resolver.encoder.lstm.layers]
    assert layers == [(2, 450, 600), (2, 400, 600), (2, 400, 600)]
    assert resolver.head.mentions.scorer.first.weight.shape == (150, 1270)
    assert resolver.head.fine.scorer.first.in_features == 3 * 1270 + 3 * 20
    assert not [name for name in resolver.state_dict() if "prior" in name or "segment" in name]


@only_glove
def test_the_rate_falls_by_a_thousandth_every_hundred_steps(recipe):
    resolver = create(recipe, task_lr=1e-3)
    resolver.trainer = Trainer(barebones=True)
    configured = resolver.configure_optimizers()
    optimizer, rates = configured["optimizer"], []
    for _ in range(201):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        configured["lr_scheduler"]["scheduler"].step()
    assert rates == pytest.approx([1e-3] * 100 + [9.99e-4] * 100 + [9.98001e-4])


@only_glove
def test_a_window_is_a_run_of_whole_sentences(recipe):
    text = document("d", " | ".join("a" + " a" * extra for extra in range(5)))
    data = create(recipe, max_training_sentences=3).datamodule(corpus_of([text]))
    seen = {tuple(data.training_inputs([0], epoch).tokens.lengths) for epoch in range(20)}
    assert seen == {(1, 2, 3), (2, 3, 4), (3, 4, 5)}


def test_rows_of_sentences_read_apart_are_those_of_the_whole(recipe):
    resolver = create(recipe, max_segment_length=4).eval()
    segments = resolver.segmenter.segments(NEW)
    assert [segment.words for segment in segments] == [[0, 1, 2], [3, 4], [5, 6, 7], [8, 9]]
    apart = torch.cat([resolver.encoder(resolver.segmenter.pad([s])) for s in segments])
    whole = resolver.encoder(window(resolver, NEW).tokens)
    torch.testing.assert_close(apart, whole, atol=1e-3, rtol=0)


def test_hard_documents_train_and_evaluate(recipe, tmp_path):
    hard = [replace(text, name=name) for name, text in HARD.items()]
    hard += [document("blank", ""), Document("gap", (("Ann",), (), ("She",)))]
    crowd = document("d", "Ann " * 39 + "She", genre="chat", speakers=tuple(map(str, range(40))))
    corpus = corpus_of([*hard, Document("empty", ())], [*hard, crowd, Document("empty", ())])
    changes = {"max_segment_length": 16, "max_training_sentences": 9, "training_windows": "all"}
    (epoch,) = train(recipe, corpus, tmp_path, **changes)
    assert all(map(math.isfinite, epoch.metrics.values()))
    resolver = Model.open(tmp_path / "model").load(corpus)
    for text in [*hard, crowd]:
        scored = resolver(window(resolver, text)).candidates[:, 0].isfinite()
        assert scored.tolist() == [True] * len(text.words)


@only_elmo
def test_relative_paths_outlast_a_change_of_folder(recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "files")
    keys = "context_vectors", "head_vectors", "elmo_options", "elmo_weights"
    typed = recipe.updated({key: Path(recipe.flat()[key]).name for key in keys})
    monkeypatch.chdir(tmp_path)
    assert create(typed).encoder.value_size == 6 + 3 * 4


def test_a_seed_fixes_a_run_whether_or_not_the_cache_is_warm(recipe, tmp_path):
    def losses(seed):
        epochs = train(recipe, CORPUS, tmp_path / str(seed), seed=seed, lr_schedule="linear")
        return [epoch.metrics["train/loss"] for epoch in epochs]

    assert losses(1) == losses(1) != losses(2)


@only_elmo
@pytest.mark.parametrize("precision", ["bf16-mixed", pytest.param("16-mixed", marks=needs_gpu)])
def test_mixed_precision_learns(recipe, tmp_path, precision):
    epochs = train(recipe, CORPUS, tmp_path, precision=precision, epochs=10, **NO_DROPOUT)
    assert epochs[-1].metrics["train/loss"] < epochs[0].metrics["train/loss"] * 0.7


@only_glove
def test_a_linear_schedule_goes_on_from_every_epoch(recipe, tmp_path):
    """It counts the steps, for which Lightning loads an epoch's windows before it restores."""
    changes = {"epochs": 3, "lr_schedule": "linear", "max_training_sentences": 1}
    check_resuming(recipe.updated(changes, str(write_corpus(tmp_path / "corpus"))), tmp_path)


@only_elmo
@pytest.mark.parametrize("window", [4, 100])
def test_elmo_reads_a_text_once_and_where_the_model_is(recipe, window, monkeypatch):
    resolve = Inference(create(recipe).eval(), Windowing(window=window), singletons=True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with patch.object(Elmo, "forward", autospec=True, side_effect=Elmo.forward) as forward:
        resolve(STORIES[:1], raw=True)
    read = [" ".join(sentence) for call in forward.call_args_list for sentence in call.args[1]]
    assert sorted(read) == ["Ann met Bob .", "She left ."]
    assert forward.call_args.args[0].char_embed.device.type == "cpu"


@only_glove
def test_the_alphabet_holds_the_characters_that_are_read(recipe):
    corpus = corpus_of([document("d", "a -LRB- cook -RRB-")])
    assert recipe.system.resolver_class.create(recipe.settings, corpus).alphabet == "()acko"


@only_glove
def test_a_file_with_no_tokens_is_warned_of(recipe, tmp_path, caplog):
    (tmp_path / "matrix.txt").write_text("0.1 0.2 0.3\n0.4 0.5 0.6\n")
    create(recipe, head_vectors=tmp_path / "matrix.txt")
    assert "head_vectors has a vector for only 0 of the 12 commonest" in caplog.text
    assert "context_vectors" not in caplog.text


@only_glove
def test_threads_that_share_a_model_keep_their_own_words(recipe, monkeypatch):
    segmenter = create(recipe).segmenter
    monkeypatch.setattr(
        "datamodules.batching.sentences.plain", lambda word: time.sleep(0.002) or word
    )
    with ThreadPoolExecutor(len(STORIES)) as pool:
        texts = list(map(segmenter.texts, pool.map(segmenter.segments, STORIES)))
    assert texts == [list(map(list, story.sentences)) for story in STORIES]
