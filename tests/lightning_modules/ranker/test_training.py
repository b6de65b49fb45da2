import math
import shutil
from dataclasses import replace

import pytest
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import LambdaCallback

import corefgrid
from datamodules.document import Document
from datamodules.errors import InputError
from jobs.models import Model
from jobs.presets import find_preset
from lightning_modules.ranker.resolver import MentionRanker
from tests.jobs.trials.resuming import check_resuming
from tests.lightning_modules.span.training import HARD, corpus_of, predict, train
from tests.tiny import STORIES, document, save_untrained, write_corpus

LOSSES = ["slack-rescaled", "reward-rescaled"]


def spans(documents):
    return [document.spans for document in documents]


@pytest.mark.parametrize("loss", LOSSES)
def test_it_overfits_and_predicts_the_same_after_saving_and_moving(recipe, tmp_path, loss):
    epochs = train(recipe, corpus_of(STORIES), tmp_path, epochs=24, ranking_loss=loss)
    assert epochs[-1].metrics["dev/conll"] == 1 > epochs[0].metrics["dev/conll"]

    shutil.rmtree(tmp_path / "vectors")
    moved = (tmp_path / "model").rename(tmp_path / "elsewhere")
    assert spans(predict(moved, corpus_of(STORIES))) == spans(STORIES)
    linked = [[chain for chain in d.spans if len(chain) > 1] for d in STORIES]
    assert spans(predict(moved, corpus_of(STORIES, singletons=False))) == linked


def test_gold_mentions_are_resolved_without_their_chains(recipe, tiny_encoder, tmp_path, caplog):
    stories = [*STORIES, document("f", "Ann met Bob .", [[(1, 1)]])]  # no rule finds a verb
    train(recipe, corpus_of(stories), tmp_path, epochs=24, mentions="gold", vectors=tiny_encoder)
    merged = [replace(d, chains=(sum(d.chains, ())[::-1],)) for d in stories]
    assert spans(predict(tmp_path / "model", corpus_of(merged))) == spans(stories)

    assert "marks none" not in caplog.text
    assert spans(predict(tmp_path / "model", corpus_of([replace(stories[0], chains=())]))) == [[]]
    assert "marks none" in caplog.text


@pytest.mark.parametrize("mentions", ["detected", "gold"])
def test_hard_documents_train_and_evaluate(recipe, tmp_path, mentions):
    documents = [*HARD.values(), Document("empty", ()), document("cut", "Ann \ud83d left")]
    changes = {"mentions": mentions, "ranking_loss": LOSSES[mentions == "gold"]}
    for epoch in train(recipe, corpus_of(documents), tmp_path, **changes):
        assert all(map(math.isfinite, epoch.metrics.values()))
    predicted = predict(tmp_path / "model", corpus_of(documents))
    assert [d.words for d in predicted] == [d.words for d in documents]
    if mentions == "gold":
        assert [sorted(sum(d.chains, ())) for d in predicted] == [
            sorted(sum(d.chains, ())) for d in documents
        ]


def test_more_speakers_and_another_genre_than_training_saw(recipe, tmp_path):
    seen = [replace(d, genre="nw", speakers=("kim",) * len(d.words)) for d in STORIES]
    speakers = tuple(str(word // 2) for word in range(80))
    crowd = document("d", " | ".join(["She left"] * 40), genre="chat", speakers=speakers)
    train(recipe, corpus_of(seen), tmp_path)
    (predicted,) = predict(tmp_path / "model", corpus_of([crowd]))
    assert sorted(m.start for chain in predicted.chains for m in chain) == list(range(0, 80, 2))


def test_raw_text_is_resolved_and_leaves_no_parse_behind(recipe, tmp_path, monkeypatch):
    train(recipe, corpus_of(STORIES), tmp_path, epochs=24)
    monkeypatch.setenv("COREFGRID_CACHE", str(tmp_path / "cache"))
    story, empty = corefgrid.load(tmp_path / "model").resolve(["Ann met Bob.  She left.", ""])
    assert [[m.text for m in chain] for chain in story.chains] == [["Ann", "She"], ["Bob"]]
    assert empty.chains == []
    assert not (tmp_path / "cache").exists()


def test_each_stage_has_its_own_rate_and_penalty(recipe):
    seen = []

    def note(trainer, ranker):
        groups = trainer.optimizers[0].param_groups
        seen.append((ranker.stage, {g["lr"] for g in groups}, [g["l2"] for g in groups]))

    paper = replace(find_preset("stanford-kbp").settings, vectors=recipe.settings.vectors)
    settings = replace(paper, epochs=3, first_layer_size=4, ffnn_size=4)
    ranker = MentionRanker.create(settings, corpus := corpus_of(STORIES))
    callback = LambdaCallback(on_train_epoch_end=note)
    trainer = Trainer(accelerator="cpu", max_epochs=3, callbacks=[callback], barebones=True)
    trainer.fit(ranker, datamodule=ranker.datamodule(corpus))
    assert seen == [
        ("all-pairs", {2e-3}, [1e-6, 0]),
        ("top-pairs", {2e-4}, [1e-5, 0]),
        ("ranking", {2e-6}, [1e-5, 0]),
    ]


def test_training_on_rewards_goes_on_from_every_epoch(recipe, tmp_path):
    changes = {"epochs": 4, "ranking_share": 0.5, "ranking_loss": LOSSES[1], "dropout": 0.2}
    check_resuming(recipe.updated(changes, str(write_corpus(tmp_path / "corpus"))), tmp_path)


@pytest.mark.parametrize("name", ["genres.json", "tuned_words.json"])
def test_a_model_with_a_malformed_list_is_refused(recipe, tmp_path, name):
    corpus = corpus_of(STORIES)
    save_untrained(
        MentionRanker.create(recipe.settings, corpus), recipe, corpus, tmp_path / "model"
    )
    (tmp_path / "model" / name).write_text("null")
    with pytest.raises(InputError, match=f"damaged: {name}"):
        Model.open(tmp_path / "model").load(corpus)


def test_missing_vectors_are_reported_before_training(spacy_model, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"w2v_50d\.txt: no such file.*--set vectors="):
        MentionRanker.check(find_preset("stanford-ace").settings)
