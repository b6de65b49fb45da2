"""`corefgrid ensemble`."""

import json
import shutil

import pytest
import torch

import corefgrid
from datamodules.formats.gap import read_answers
from lightning_modules.ensemble.scores import averaged
from lightning_modules.span.scores import Scores
from tests.commands import call, printed
from tests.english.samples import TEXT, texts
from tests.stored.conftest import stored_inputs  # noqa: F401
from tests.stored.release import stored_model

TEXTS = [TEXT, "Ann met Bob . She left .", "", "Eva met a cook . She saw Eva . " * 6]


def scores(spans, mentions, links):
    starts, ends = torch.tensor(spans).unbind(1)
    vectors = torch.zeros(5, 1)
    return Scores(
        starts=starts,
        ends=ends,
        mentions=torch.tensor(mentions).logit(),
        antecedents=torch.arange(len(spans)).expand(len(spans), -1),
        links=torch.tensor(links).log(),
        word_vectors=vectors,
        span_vectors=vectors[starts],
    )


def test_probabilities_are_averaged_over_every_span_that_a_member_kept():
    one = scores([(0, 0), (4, 4)], [0.9, 0.8], [[1, 0, 0], [0.3, 0.7, 0]])
    other = scores([(2, 3), (4, 4)], [0.6, 0.4], [[1, 0, 0], [0.1, 0.9, 0]])
    mean = averaged([one, other], torch.zeros(5, 1))
    assert mean.spans == [(0, 0), (2, 3), (4, 4)]
    assert mean.mentions.sigmoid().tolist() == pytest.approx([0.45, 0.3, 0.6])
    last = dict(
        zip([None, *mean.antecedents[2].tolist()], mean.links[2].exp().tolist(), strict=True)
    )
    assert last == pytest.approx({None: 0.2, 0: 0.35, 1: 0.45, 2: 0})
    assert mean.links[:2, 0].exp().tolist() == pytest.approx([1, 1])


@pytest.mark.usefixtures("stored_inputs")
@pytest.mark.parametrize("name", ["of a mix", "span", "span-start-to-end", "glove"])
@pytest.mark.parametrize("window", [4096, 8])
def test_copies_of_a_model_give_its_chains(name, window, of_mix, tmp_path):
    model = of_mix if name == "of a mix" else stored_model(name).folder
    call("ensemble", model, model, model, "--out", tmp_path / "three")
    alone, three = (
        [
            [[(m.span, m.entity_type) for m in chain] for chain in passage.document.chains]
            for passage in corefgrid.load(folder, window=window).resolve(TEXTS)
        ]
        for folder in (model, tmp_path / "three")
    )
    assert any(alone)
    assert three == alone


@pytest.mark.usefixtures("stored_inputs")
def test_members_may_read_a_text_differently_and_the_ensemble_needs_none_of_their_folders(tmp_path):
    names = ("span", "span-start-to-end", "glove")
    copies = [shutil.copytree(stored_model(name).folder, tmp_path / "m" / name) for name in names]
    call("ensemble", *copies, "--out", tmp_path / "all")
    call("ensemble", *copies[::-1], "--out", tmp_path / "reversed")
    shutil.rmtree(tmp_path / "m")
    model = corefgrid.load(tmp_path / "all", decoding="best-chain")
    together = list(map(texts, model.resolve(TEXTS)))
    assert any(together)
    assert together == [texts(model.resolve(text)) for text in TEXTS]
    turned = corefgrid.load(tmp_path / "reversed", decoding="best-chain")
    assert together == list(map(texts, turned.resolve(TEXTS)))


def test_an_ensemble_is_evaluated_and_takes_a_scheme_as_its_members_do(of_mix, mix, tmp_path):
    call("ensemble", of_mix, of_mix, "--out", (two := tmp_path / "two"))
    found = [printed(call("evaluate", model, mix, "--json")) for model in (of_mix, two)]
    assert found[0] == found[1]
    assert texts(corefgrid.load(two, scheme="links").resolve(TEXT)) == [["Bob", "Bob"]]
    assert "cannot be trained" in call("train", "--init", two, status=2).stderr


@pytest.mark.usefixtures("stored_inputs")
def test_gap_probabilities_are_the_mean_of_the_members(tmp_path):
    models = [stored_model(name).folder for name in ("gap-mlp", "gap-trees", "gap-lstm-dot")]
    call("ensemble", *models, "--out", tmp_path / "all")
    each = []
    for at, model in enumerate([*models, tmp_path / "all"]):
        call("evaluate", model, "pronouns", "--predictions", tmp_path / f"{at}.csv")
        each.append([a.probabilities for a in read_answers(tmp_path / f"{at}.csv").values()])
    *members, ensemble = torch.tensor(each)
    torch.testing.assert_close(ensemble, sum(members) / 3, atol=1e-4, rtol=0)


@pytest.mark.usefixtures("stored_inputs")
@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["span"], "2 to 20 models"),
        (["span", "gap-mlp"], "differ in task"),
        (["span", "stanford"], "takes span models"),
    ],
)
def test_models_that_cannot_be_averaged_are_refused(names, cause, tmp_path):
    models = [stored_model(name).folder for name in names]
    assert cause in call("ensemble", *models, "--out", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_trained_model_is_never_replaced(of_mix, tmp_path):
    other = shutil.copytree(of_mix, tmp_path / "other")
    call("ensemble", of_mix, of_mix, "--out", other, status=2)
    assert json.loads((other / "model.json").read_bytes())["system"] == "span"
