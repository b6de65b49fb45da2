"""One model for several corpora's conventions, with entity types."""

import json
from collections import Counter
from pathlib import Path

import pytest

import corefgrid
from datamodules.corpora import load_corpus
from tests.commands import call, printed
from tests.english.samples import MIX_SETTINGS, TEXT, texts
from tests.tiny import SETTINGS

EVERY_ENTITY, LINKS_ALONE = [["Bob", "Bob"], ["the cook"]], [["Bob", "Bob"]]


def test_the_user_chooses_the_scheme_and_the_first_is_the_default(of_mix, tmp_path):
    assert texts(corefgrid.load(of_mix).resolve(TEXT)) == EVERY_ENTITY
    assert texts(corefgrid.load(of_mix, scheme="links").resolve(TEXT)) == LINKS_ALONE
    (source := tmp_path / "story.txt").write_text(TEXT)
    call("predict", of_mix, source, "-o", tmp_path / "out.jsonl", "--set", "scheme=links")
    assert json.loads((tmp_path / "out.jsonl").read_text())["clusters"] == [[[0, 0], [5, 5]]]


def test_a_long_text_keeps_its_scheme_and_its_types(of_mix):
    text = " ".join([TEXT] * 3)
    links = corefgrid.load(of_mix, window=8, scheme="links").resolve(text)
    assert {mention for chain in texts(links) for mention in chain} == {"Bob"}
    chains = corefgrid.load(of_mix, window=8).resolve(text).document.chains
    assert {(m.end - m.start, m.entity_type) for c in chains for m in c} == {
        (0, "name"),
        (1, "job"),
    }


def test_evaluation_follows_each_corpus_unless_a_scheme_is_set(of_mix, mix):
    def scores(*flags):
        found = printed(call("evaluate", of_mix, mix, "--json", *flags))["corpora"]
        return {name: own["conll"] for name, own in found.items()}

    assert scores() == {"all": 1, "links": 1}
    assert scores("--set", "scheme=links")["all"] < 0.9


def test_chains_get_the_types_that_were_learned(of_mix):
    chains = corefgrid.load(of_mix).resolve(TEXT).document.chains
    assert [[m.entity_type for m in chain] for chain in chains] == [["name", "name"], ["job"]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"scheme": "link"}, "links"),
        ({"task_lr": 1}, "task_lr is fixed"),
        ({"oracle": "anaphoricity"}, "needs a key"),
        ({"schem": "all"}, "scheme"),
    ],
)
def test_a_setting_that_prediction_cannot_follow_is_refused(of_mix, changes, cause):
    with pytest.raises(corefgrid.InputError, match=cause):
        corefgrid.load(of_mix, **changes)


def built(mix, encoder, **changes):
    given = SETTINGS | MIX_SETTINGS | {"encoder": encoder} | changes
    return corefgrid.build("fast-english", mix, **{k: v for k, v in given.items() if v is not None})


def test_a_model_of_one_corpus_has_no_scheme_to_choose(mix, tiny_encoder):
    with pytest.raises(corefgrid.InputError, match="only a model of a mix"):
        built(mix.split(",")[0], tiny_encoder, scheme="gum")


def test_weights_set_each_corpus_share_and_every_window_is_read_equally_often(mix, tiny_encoder):
    _, data = built(mix, tiny_encoder, mix_weights="all=2 links=0.25")
    epochs = [
        [data.training_inputs([at], epoch).document for at in range(data.training_size())]
        for epoch in range(4)
    ]
    assert all(Counter(d.scheme for d in epoch) == {"all": 10, "links": 1} for epoch in epochs)
    reads = Counter((d.scheme, d.words) for epoch in epochs for d in epoch)
    assert sorted(reads.values()) == [1] * 4 + [8] * 5


@pytest.mark.parametrize("weights", ["all", "all=0", "all=nan", "all=1 all=2", "al=2"])
def test_bad_weights_are_refused(mix, tiny_encoder, weights):
    with pytest.raises(corefgrid.InputError, match="mix_weights"):
        built(mix, tiny_encoder, mix_weights=weights)[1].training_size()


def test_fine_tuning_learns_which_schemes_have_singletons_from_its_own_corpus(
    of_mix, tmp_path, mix
):
    # The same names, but now `links` is the corpus that has singletons.
    every, _ = mix.split(",")
    for name in ("all", "links"):
        (tmp_path / name).mkdir()
        for split in ("train", "dev"):
            rows = Path(every, f"{split}.jsonl").read_text()
            (tmp_path / name / f"{split}.jsonl").write_text(rows)
    corpus = f"{tmp_path / 'all'},{tmp_path / 'links'}"
    module, _ = corefgrid.build("fast-english", corpus, init=of_mix, mix_weights="")
    assert module.has_singletons(load_corpus(corpus).split("train")[-1])
