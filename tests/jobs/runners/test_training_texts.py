"""No model is scored on a text that it was trained on."""

import json
from dataclasses import replace

import pytest

from datamodules.errors import InputError
from jobs.models import Model
from jobs.presets import find_preset
from jobs.runners.evaluate import refuse_training_texts
from jobs.runners.loops import fit
from tests.commands import call
from tests.tiny import SETTINGS, STORIES, document, save_untrained, write_corpus

LONG = document("long", " | ".join(["Ann met Bob . | She left ."] * 4), [[(0, 0), (4, 4)]])


@pytest.fixture(params=["none", "nam-unseen"])
def model(request, tiny_encoder, tmp_path):
    corpus = write_corpus(tmp_path / "own", train=[*STORIES, LONG])
    changes = SETTINGS | {"encoder": tiny_encoder, "epochs": 1, "perturb": request.param}
    recipe = find_preset("small-sample").updated(changes, str(corpus))
    fit(recipe, recipe.load_corpus(), tmp_path, lambda event: None)
    return Model.open(tmp_path / "model")


def as_older_release(model, digests):
    """Its card has no count of the digests."""
    card = {key: value for key, value in model.card.items() if key != "training_texts"}
    (model.folder / "model.json").write_text(json.dumps(card))
    (model.folder / "training_texts.txt").write_text("")
    if digests == "absent":
        (model.folder / "training_texts.txt").unlink()
    return Model.open(model.folder)


def check(model, folder, split):
    refuse_training_texts(model, model.recipe.updated({}, str(folder)).load_corpus(), split)


@pytest.mark.parametrize("digests", ["stored", "absent", "empty"])
def test_a_training_text_is_refused_under_any_name_unless_it_is_short(model, tmp_path, digests):
    other = write_corpus(tmp_path / "other", dev=STORIES, test=[STORIES[0], LONG])
    if digests == "stored":
        (tmp_path / "own").rename(tmp_path / "moved")
    else:
        model = as_older_release(model, digests)
    with pytest.raises(InputError, match=r"trained on 1 text\(s\) of this test split: test-long"):
        check(model, other, "test")
    check(model, other, "dev")
    check(model, write_corpus(tmp_path / "asked", train=[LONG]), "train")


def test_a_cut_list_of_texts_is_never_taken_for_the_whole(model, tmp_path, caplog):
    whole = (model.folder / "training_texts.txt").read_text()
    for cut in ("", whole[:16], whole[:-1]):
        (model.folder / "training_texts.txt").write_text(cut)
        with pytest.raises(InputError, match=r"damaged: training_texts\.txt holds \d of its"):
            check(model, tmp_path / "own", "test")
    check(as_older_release(model, "empty"), (tmp_path / "own").rename(tmp_path / "moved"), "test")
    assert "nothing checks that it is scored on other texts" in caplog.text


def test_near_copies_of_a_training_text_get_a_warning(tiny_encoder, tmp_path, caplog):
    recipe = find_preset("small-sample").updated(SETTINGS | {"encoder": tiny_encoder})
    corpus = recipe.load_corpus()
    words = [word for one in corpus.split("train") for word in one.words]
    others = [word for one in corpus.split("dev") for word in one.words]
    corpus = replace(corpus, splits={"train": [document("book", " ".join(words))]})
    resolver = recipe.system.resolver_class.create(recipe.settings, corpus)
    save_untrained(resolver, recipe, corpus, tmp_path / "model")
    copies = {"ended": [*words, "End", "."], "titled": ["Title", *words], "part": words[50:150]}
    for name, text in (copies | {"new": others, "quoting": others + words[:20]}).items():
        caplog.clear()
        other = replace(corpus, splits={"test": [document(name, " ".join(text))]})
        refuse_training_texts(Model.open(tmp_path / "model"), other, "test")
        assert ("1 text(s) of this test split are largely copies" in caplog.text) == (
            name in copies
        )


def test_another_fold_of_litbank_is_refused(public_data, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(public_data("litbank").parent))
    recipe = find_preset("small-litbank").updated(SETTINGS | {"encoder": tiny_encoder})
    corpus = recipe.load_corpus()
    resolver = recipe.system.resolver_class.create(recipe.settings, corpus)
    save_untrained(resolver, recipe, corpus, tmp_path / "model")
    done = call("evaluate", tmp_path / "model", "litbank", "--set", "fold=1", status=2)
    assert "was trained on 10 text(s) of this test split" in done.stderr
