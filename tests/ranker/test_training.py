import math
import shutil
from dataclasses import replace

import pytest
import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import LambdaCallback

import corefgrid
from datamodules.corpus import Corpus
from datamodules.document import Document
from datamodules.errors import InputError
from jobs.presets import find_preset
from lightning_modules.ranker.resolver import MentionRanker
from tests.span.test_training import HARD, corpus_of, predict, train
from tests.tiny import STORIES, document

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
    documents = [*HARD.values(), Document("empty", ())]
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


def run(settings, epochs, checkpoint=None, **hooks):
    torch.manual_seed(0)
    corpus = Corpus("tiny", {"train": STORIES, "dev": STORIES[:1]}, "")
    ranker = MentionRanker.create(settings, corpus)
    trainer = Trainer(
        accelerator="cpu",
        max_epochs=epochs,
        callbacks=[LambdaCallback(**hooks)],
        barebones=True,
        reload_dataloaders_every_n_epochs=1,
    )
    trainer.fit(ranker, datamodule=ranker.datamodule(corpus), ckpt_path=checkpoint)
    return trainer


def test_each_stage_has_its_own_rate_and_penalty(recipe):
    seen = []

    def note(trainer, ranker):
        groups = trainer.optimizers[0].param_groups
        seen.append((ranker.stage, {g["lr"] for g in groups}, [g["l2"] for g in groups]))

    paper = replace(find_preset("stanford-kbp").settings, vectors=recipe.settings.vectors)
    run(replace(paper, epochs=3, first_layer_size=4, ffnn_size=4), 3, on_train_epoch_end=note)
    assert seen == [
        ("all-pairs", {2e-3}, [1e-6, 0]),
        ("top-pairs", {2e-4}, [1e-5, 0]),
        ("ranking", {2e-6}, [1e-5, 0]),
    ]


@pytest.mark.parametrize("stopped_after", [1, 3, 5])
def test_a_resumed_run_reaches_the_same_weights(recipe, tmp_path, stopped_after):
    settings = replace(recipe.settings, epochs=6, ranking_loss="reward-rescaled")
    run(settings, stopped_after).save_checkpoint(tmp_path / "last.ckpt")
    resumed, whole = run(settings, 6, tmp_path / "last.ckpt"), run(settings, 6)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_missing_vectors_are_reported_before_training(spacy_model, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"w2v_50d\.txt: no such file.*--set vectors="):
        MentionRanker.check(find_preset("stanford-ace").settings)
