"""Where a span model starts, and which mentions its limits let through."""

import pytest
import torch

import corefgrid
from datamodules.corpora import load_corpus
from jobs.models import Model
from jobs.presets import find_preset
from lightning_modules.span.limits import recall_limit
from lightning_modules.span.pruning import prune
from tests.lightning_modules.lstm import tiny as lstm
from tests.lightning_modules.span.training import corpus_of, predict, train
from tests.tiny import STORIES, document

SPARSE = document("sparse", "Ann" + " left" * 39, [[(0, 0)]])


@pytest.mark.parametrize("system", ["span", "glove"])
def test_an_untrained_model_expects_as_many_mentions_as_the_corpus_has(system, recipe, tmp_path):
    if system == "glove":
        recipe = find_preset("glove-ace").updated(lstm.settings(system, tmp_path))
    corpus = corpus_of([SPARSE] * 50)
    torch.manual_seed(0)
    resolver = recipe.system.resolver_class.create(recipe.settings, corpus).eval()
    scores = resolver(resolver.datamodule(corpus).evaluation_inputs("dev", [0]))
    assert 0.5 < scores.candidates.sigmoid().sum() < 2  # of over a hundred candidates


def test_every_mention_is_kept_beyond_the_limit_but_nothing_else():
    scores = torch.tensor([[3.0, 2.5], [-1.0, 2.0], [1.0, -2.0], [-3.0, -torch.inf]])

    def kept(*budget):
        return list(zip(*(side.tolist() for side in prune(scores, *budget)), strict=True))

    assert kept(1) == [(0, 0)]
    assert kept(1, True) == [(0, 0), (0, 1), (2, 2)]  # (1, 2) crosses (0, 1)
    assert kept(4, True) == kept(4) == [(0, 0), (0, 1), (1, 1), (2, 2)]


def test_a_dense_document_keeps_its_mentions_as_words_and_as_text(either_head, tmp_path):
    train(either_head, corpus_of(STORIES), tmp_path, epochs=40)
    card = tmp_path / "model" / "model.json"
    card.write_text(card.read_text().replace('"top_span_ratio": 0.6', '"top_span_ratio": 0.2'))
    assert Model.open(card.parent).recipe.settings.top_span_ratio == 0.2  # one span of 7 words
    assert predict(card.parent, corpus_of(STORIES))[0].spans == STORIES[0].spans
    assert corefgrid.load(card.parent).resolve("Ann met Bob. She left.").document.spans == (
        STORIES[0].spans
    )


def test_the_recall_that_limits_allow():
    # Two narrow mentions, one of three words, and one across two sentences.
    text = document(
        "d", "Ann met the old cook | She left . . .", [[(0, 0), (5, 5)], [(2, 4), (4, 5)]]
    )
    assert recall_limit([text], 3, None) == 3 / 4
    assert recall_limit([text], 2, None) == 2 / 4
    assert recall_limit([text], 3, 0.1) == 1 / 4


def test_a_run_logs_and_tells_that_recall(recipe, tmp_path):
    (epoch,) = train(recipe, corpus_of(STORIES[:1]), tmp_path, epochs=1, top_span_ratio=0.3)
    assert epoch.metrics["train/recall_limit"] == 2 / 3  # 7 words, 3 mentions
    assert epoch.metrics["dev/recall_limit"] == 1
    assert "66.7% on train, 100.0% on dev" in epoch.remark


def limits(recipe, corpus):
    settings = recipe.fitted_to(corpus).settings
    return settings.top_span_ratio, settings.max_span_width


@pytest.mark.parametrize("preset", ["fast-litbank", "small-litbank", "glove-litbank"])
def test_our_presets_fit_their_limits_to_the_train_split_unless_they_are_set(preset):
    mentions = [[(0, 32)], *([(word, word)] for word in range(23, 34))]
    dense = corpus_of([document("d", "a " * 39 + "a", mentions)], [SPARSE])
    recipe = find_preset(preset)
    assert limits(recipe, dense) == (0.3, 35)  # 12 mentions in 40 words
    assert recipe.fitted_to(dense).stand_ins == recipe.stand_ins
    assert limits(recipe.updated({"top_span_ratio": 0.2}), dense) == (0.2, 35)
    assert limits(find_preset("spanbert-large-kbp"), dense) == (0.35, 10)


def test_litbank_leaves_them_as_they_are(public_data):
    corpus = load_corpus(str(public_data("litbank")))
    assert limits(find_preset("fast-litbank"), corpus) == (0.2, 30)
    assert limits(find_preset("glove-litbank"), corpus) == (0.2, 15)
