import json
from dataclasses import replace

import pytest
import torch
from typer.testing import CliRunner

import corefgrid
from datamodules.document import Mention
from datamodules.errors import InputError
from jobs.cli import app
from jobs.models import Model
from jobs.presets import find_preset
from lightning_modules.oracles import restriction
from tests import tiny
from tests.jobs.predict.samples import STORED
from tests.lightning_modules.gap.conftest import spacy_model  # noqa: F401
from tests.lightning_modules.lstm import tiny as lstm
from tests.lightning_modules.ranker import tiny as ranker
from tests.lightning_modules.span.random_heads import random_case, window_of
from tests.lightning_modules.span.training import corpus_of, predict, train
from tests.tiny import STORIES, document, save_untrained

NEVER = -torch.inf
RESOLVERS = ["stanford", "glove", "elmo", "spanbert-base", "spanbert-large", "start-to-end"]


def with_types(story, *types):
    chains = zip(story.chains, types, strict=True)
    return replace(story, chains=tuple(tuple(Mention(*m.span, t) for m in c) for c, t in chains))


KEY = with_types(
    document(
        "key",
        "Ann met Bob . | She left the cook . | He saw Eva . | She met Bob .",
        [[(0, 0), (4, 4)], [(2, 2), (9, 9), (15, 15)], [(6, 7)], [(11, 11), (13, 13)]],
    ),
    *("PER", "ORG", "FAC", "per"),
)


@pytest.fixture(params=RESOLVERS)
def recipe(request, tiny_encoder, tmp_path):
    system = request.param
    if system == "stanford":
        request.getfixturevalue("spacy_model")
        changes = ranker.settings(tmp_path / "files")
    elif system in ("glove", "elmo"):
        changes = lstm.settings(system, tmp_path / "files")
    else:
        changes = tiny.SETTINGS | {"encoder": tiny_encoder}
    if system == "start-to-end":
        system, changes = "spanbert-base", changes | {"head": system, "decoding": "best-chain"}
    return find_preset(f"{system}-kbp").updated(changes)


def restricted(oracle, key, spans):
    """For each span, the choices that are left: None, or earlier spans."""
    places = torch.arange(len(spans))
    links = torch.zeros(len(spans), len(spans)).masked_fill(places[:, None] <= places, NEVER)
    choices = torch.nn.functional.pad(links, (1, 0))
    left = restriction(oracle, key, spans)(choices, places, places).isfinite().tolist()
    return [[c for c, kept in zip([None, *spans], row, strict=True) if kept] for row in left]


def test_anaphoricity_resolves_all_and_only_the_anaphors():
    ann, met, she, he = (0, 0), (1, 1), (4, 4), (9, 9)
    left = restricted("anaphoricity", KEY, [ann, met, she, he])
    assert left == [[None], [None], [ann, met], [ann, met, she]]
    assert restricted("anaphoricity", KEY, [she]) == [[None]]  # it has nothing to link to


def test_of_two_mentions_that_open_a_chain_together_the_resolvers_second_is_the_anaphor():
    key = document("nested", "Ann herself left", [[(0, 0), (0, 1)]])
    assert restricted("anaphoricity", key, [(0, 1), (0, 0)]) == [[None], [(0, 1)]]
    assert restricted("anaphoricity", key, [(0, 0), (0, 1)]) == [[None], [(0, 0)]]


def test_entity_types_rule_out_antecedents_of_another_type():
    ann, met, bob, left, he, eva = (0, 0), (1, 1), (2, 2), (5, 5), (9, 9), (11, 11)
    choices = restricted("entity-types", KEY, [ann, met, bob, left, he, eva])
    assert choices == [[None], [None], [None], [None, met], [None, bob], [None, ann]]


def test_where_only_names_have_types_their_chains_take_them():
    tags = "NNP VBD NNP . PRP VBD PRP . NN VBD . PRP VBD ."
    key = replace(
        document("o", "Ann saw Paris . | She liked it . | Rain fell . | It stopped ."),
        chains=tuple(
            tuple(Mention(word, word) for word in chain) for chain in [(0, 4), (2, 6), (8, 11)]
        ),
        tags=tuple(tags.split()),
        named_entities=(Mention(0, 0, "PERSON"), Mention(2, 2, "GPE")),
    )
    choices = restricted("entity-types", key, [(w, w) for w in (0, 2, 4, 6, 8, 11)])
    assert choices[2:] == [[None, (0, 0)], [None, (2, 2)], [None], [None, (8, 8)]]


def test_every_resolver_obeys_the_oracles_that_act_on_links(recipe, tmp_path):
    """Its weights are random, and pushed towards linking and then away from it."""
    corpus, types = corpus_of([KEY]), {m.span: m.entity_type.upper() for c in KEY.chains for m in c}
    anaphors = {span for chain in KEY.spans for span in chain[1:]}
    wide = {"top_span_ratio": 1, "max_span_width": 1} if recipe.system.name != "stanford" else {}
    recipe, mistakes = recipe.updated(wide), set()
    for seed in range(4):
        torch.manual_seed(seed)
        resolver = recipe.system.resolver_class.create(recipe.settings, corpus).eval()
        for weight in resolver.parameters():
            torch.nn.init.normal_(weight, std=0.5)
        inputs = resolver.datamodule(corpus).evaluation_inputs("dev", [0])

        def faults(oracle, resolver=resolver, inputs=inputs):
            resolver.settings = recipe.settings.updated({"oracle": oracle})
            chains = resolver.resolve([KEY], inputs)[0].spans
            linked = {span for chain in chains for span in chain[1:]}
            mixed = any(len({types.get(span) for span in chain}) > 1 for chain in chains)
            return {"anaphoricity"} if linked != anaphors else set(), mixed

        assert faults("anaphoricity")[0] == set()
        assert not faults("entity-types")[1]
        wrong, mixed = faults("none")
        mistakes |= wrong | ({"entity-types"} if mixed else set())
    assert mistakes == {"anaphoricity", "entity-types"}


def test_every_resolver_trains_on_gold_mentions_and_learns_nothing_else_from_the_key(
    recipe, tmp_path
):
    too_wide = document("wide", "Ann met a cook . | She left .", [[(0, 4)], [(2, 6)], [(1, 1)]])
    stories = [*STORIES[:3], too_wide, document("bare", "Bob left .")]
    epochs = train(recipe, corpus_of(stories), tmp_path, oracle="gold-mentions", epochs=1)
    assert epochs[-1].metrics["dev/mentions_f1"] == 1

    merged = [replace(d, chains=(sum(d.chains, ())[::-1],) * bool(d.chains)) for d in stories]
    found = [predict(tmp_path / "model", corpus_of(each)) for each in (stories, merged)]
    assert [d.spans for d in found[0]] == [d.spans for d in found[1]]


def test_on_gold_mentions_a_span_model_learns_its_links(tiny_encoder, tmp_path):
    recipe = find_preset("small-sample").updated(tiny.SETTINGS | {"encoder": tiny_encoder})
    epochs = train(recipe, corpus_of(STORIES), tmp_path, oracle="gold-mentions", epochs=25)
    assert epochs[-1].metrics["dev/best_conll"] == 1 > epochs[0].metrics["dev/conll"]


@pytest.mark.parametrize("seed", [1, 2, 3, 25])
def test_given_its_own_spans_the_head_scores_links_as_before(seed):
    head, words, layout, _ = random_case(seed)
    own = head(words, window_of(layout))
    given = head(words, window_of(layout, given=torch.stack([own.starts, own.ends], dim=1).flip(0)))
    assert (given.starts.tolist(), given.ends.tolist()) == (own.starts.tolist(), own.ends.tolist())
    torch.testing.assert_close(given.links, own.links, atol=1e-3, rtol=1e-4)


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_the_flag_gives_a_stored_model_the_keys_mentions(tmp_path):
    evaluate = "evaluate", STORED, tiny.write_corpus(tmp_path / "c", test=[KEY]), "--json"
    assert command(*evaluate)["mentions"]["f1"] < 1
    assert command(*evaluate, "--oracle", "Gold-Mentions")["mentions"]["f1"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--oracle=gold"], "did you mean 'gold-mentions'|choose from"),
        (["--oracle=entity-types"], "needs gold types"),
        (["--oracle=anaphoricity", "--window=8"], "takes no window"),
    ],
)
def test_an_oracle_that_cannot_act_is_refused(tmp_path, flags, message):
    with pytest.raises(InputError, match=message):
        command("evaluate", STORED, tiny.write_corpus(tmp_path / "c"), *flags)


def test_gap_has_no_oracles():
    with pytest.raises(InputError, match="for resolvers of chains"):
        command("evaluate", "gap-random", "gap", "--oracle=anaphoricity")


def saved_with(oracle, folder):
    model, corpus = Model.open(STORED), corpus_of(STORIES)
    save_untrained(model.load(corpus), model.recipe.updated({"oracle": oracle}), corpus, folder)
    return folder


def test_a_model_that_never_learnt_to_find_mentions_is_not_asked_to(tmp_path):
    model, corpus = saved_with("gold-mentions", tmp_path / "m"), tiny.write_corpus(tmp_path / "c")
    for arguments in (
        ["evaluate", model, corpus, "--oracle=anaphoricity"],
        ["predict", model, corpus / "test.jsonl", "-o", tmp_path / "out.jsonl"],
    ):
        with pytest.raises(InputError, match="trained on gold mentions"):
            command(*arguments)
    with pytest.raises(InputError, match="trained on gold mentions"):
        corefgrid.load(model)


def test_raw_text_is_resolved_without_the_oracle_that_a_ranker_was_saved_with(
    spacy_model,  # noqa: F811
    tmp_path,
):
    recipe = find_preset("stanford-kbp").updated(ranker.settings(tmp_path / "files"))
    train(recipe, corpus_of(STORIES), tmp_path, oracle="anaphoricity", epochs=24)
    chains = corefgrid.load(tmp_path / "model").resolve("Ann met Bob. She left.").chains
    assert [[mention.text for mention in chain] for chain in chains] == [["Ann", "She"], ["Bob"]]
