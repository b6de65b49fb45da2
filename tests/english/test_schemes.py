"""One model for several corpora's conventions, with entity types."""

import json
from collections import Counter

import pytest

import corefgrid
from tests.commands import call, printed
from tests.english.samples import MIX_SETTINGS, TEXT, texts
from tests.tiny import SETTINGS, write_corpus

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


def test_fine_tuning_on_one_known_corpus_makes_its_scheme_the_default(of_mix, mix):
    module, data = corefgrid.build("fast-english", mix.split(",")[1], init=of_mix)
    assert (module.settings.scheme, module.settings.mix_weights) == ("links", "")
    assert not module.has_singletons(data.corpus.split("train")[0])


def test_a_scheme_gains_singletons_from_a_corpus_that_has_them(of_mix, tmp_path):
    module, data = corefgrid.build(
        "fast-english", write_corpus(tmp_path / "own"), init=of_mix, scheme="links"
    )
    assert module.has_singletons(data.corpus.split("train")[0])


def test_the_presets_weights_of_absent_corpora_are_dropped(mix, tiny_encoder):
    assert built(mix, tiny_encoder, mix_weights=None)[1].training_size() == 5 + 4


def test_a_forward_that_leaves_out_the_schemes_is_refused(mix, tiny_encoder):
    module, data = built(mix, tiny_encoder)
    module.forward = lambda window: module.head(module.encode(window), window)
    with pytest.raises(corefgrid.InputError, match=r"call self\.score"):
        module.loss(data.training_inputs([0], 0), 0)
