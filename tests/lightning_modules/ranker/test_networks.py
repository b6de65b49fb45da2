from dataclasses import replace

import numpy as np
import pytest
import torch

from datamodules.corpus import Corpus
from lightning_modules.ranker.networks import Networks
from lightning_modules.ranker.resolver import MentionRanker
from lightning_modules.ranker.settings import RankerSettings
from tests.tiny import document

# 0 Ann, 1 the cook and Bob, 2 the cook, 3 Bob, 4 I, 5 the cook, 6 Eva, 7 She
STORY = document(
    "story",
    'Ann met the cook and Bob . | " I saw the cook , " said Eva . | She left 42 .',
    [[(0, 0)], [(2, 5)], [(2, 3), (10, 11)], [(5, 5)], [(8, 8), (15, 15), (17, 17)]],
    genre="tale",
)


def prepare(recipe, documents=(STORY,), **changes):
    torch.manual_seed(0)
    corpus = Corpus("tiny", {"train": documents}, "")
    ranker = MentionRanker.create(recipe.updated({"mentions": "gold"} | changes).settings, corpus)
    return ranker, ranker.datamodule(corpus)


def binned(bucket, distance):
    return [*np.eye(10)[bucket], distance / 64]


def test_the_networks_have_clark_and_mannings_shapes():
    networks = Networks(size=50, tuned_words=9, genres=7, settings=RankerSettings())
    for network, inputs in ((networks.pair, 1370), (networks.anaphoricity, 674)):
        shapes = [tuple(w.shape) for w in network.parameters() if w.dim() == 2]
        assert shapes == [(1000, inputs), (500, 1000), (500, 500), (1, 500)]


def test_a_mentions_inputs_by_hand(recipe):
    ranker, data = prepare(recipe)
    inputs = data.training_inputs([0], 0).inputs

    def vectors(text):  # "?" has no vector
        return torch.from_numpy(ranker.lexicon.vectors.lookup(text.split()))

    torch.testing.assert_close(inputs.slots[2], vectors("cook the cook met ann ? bob met"))
    torch.testing.assert_close(inputs.slots[7], vectors("she she she ? ? left 00 left"))
    whole = " ".join(STORY.words).lower().replace("42", "00")
    averaged = ["the cook", "ann met", "and bob .", "ann met the cook and bob .", whole]
    expected = torch.stack([vectors(text).mean(0) for text in averaged])
    torch.testing.assert_close(inputs.averages[2], expected)
    assert inputs.features[2].tolist() == [0, 1, 0, 0, *binned(1, 1), 2 / 8, 1]
    assert inputs.features[:, :4].argmax(1).tolist() == [2, 3, 1, 2, 0, 1, 2, 0]
    assert inputs.genre.tolist() == [1]


def test_a_treebanks_spellings_are_read_as_their_characters(recipe):
    inputs = []
    for text in ("Ann ( the cook ) left .", "Ann -LRB- the cook -RRB- left /."):
        _, data = prepare(recipe, [document("d", text)], mentions="detected")
        inputs.append(vars(data.training_inputs([0], 0).inputs))
    torch.testing.assert_close(*inputs)


def test_a_files_tokens_are_spelt_as_words_are_looked_up(recipe, tmp_path, caplog):
    (tmp_path / "cased.txt").write_text("Ann 1 0\n1999 0 1\nann -1 0\n-LRB- 0 -1\n")
    ranker, _ = prepare(recipe, [document("d", "Ann")], vectors=tmp_path / "cased.txt")
    vectors, _ = ranker.lexicon.look_up(["ANN", "2024", "(", "Bob"])
    assert vectors[:-1].tolist() == [[1, 0], [0, 1], [0, -1], [0, 0]]

    assert "commonest" not in caplog.text
    prepare(recipe, [document("d", "Bob left")], vectors=tmp_path / "cased.txt")
    assert "vectors has a vector for only 0 of the 2 commonest" in caplog.text


@pytest.mark.parametrize(
    ("first", "second", "flags", "sentences", "between"),
    [
        # Same speaker, first speaks second, the reverse, head, text, shared noun, overlap.
        (1, 2, [1, 0, 0, 1, 0, 1, 1], (0, 0), (0, 0)),
        (1, 3, [1, 0, 0, 0, 0, 1, 1], (0, 0), (1, 1)),
        (2, 5, [0, 0, 0, 1, 1, 1, 0], (1, 1), (2, 2)),
        (4, 6, [0, 0, 1, 0, 0, 0, 0], (0, 0), (1, 1)),
        (0, 7, [1, 0, 0, 0, 0, 0, 0], (2, 2), (5, 6)),
    ],
)
def test_a_pairs_features_by_hand(recipe, first, second, flags, sentences, between):
    pairs = prepare(recipe)[1].training_inputs([0], 0).pairs
    features = pairs.features[pairs.mask.nonzero().tolist().index([second, first])]
    assert features.tolist() == [*flags, *binned(*sentences), *binned(*between)]


def test_the_split_first_layer_equals_the_plain_one(recipe):
    ranker, data = prepare(recipe, pairs_per_step=16, max_top_antecedents=3)
    networks, step = ranker.networks, data.training_inputs([1], 0)
    for weight in networks.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    assert step.first_anaphor > 0
    rows, columns = step.pairs.mask.nonzero().T
    mentions, genre = networks.embed(step.inputs), step.inputs.genre.expand(len(rows), -1)
    parts = mentions[columns], mentions[step.first_anaphor + rows], genre, step.pairs.features
    plain, split = networks.pair(torch.cat(parts, 1)), ranker(step)[0][step.pairs.mask]
    torch.testing.assert_close(split, plain)
    weights = [*networks.pair.parameters(), networks.tuning.weight]
    gradients = (torch.autograd.grad(scores.square().sum(), weights) for scores in (split, plain))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("pairs_per_step", [1, 5, 1000])
def test_steps_hold_the_nearest_antecedents_and_those_that_share_a_noun(recipe, pairs_per_step):
    _, data = prepare(recipe, max_top_antecedents=1, pairs_per_step=pairs_per_step)
    seen, correct = [], []
    for index in range(data.training_size()):
        step = data.training_inputs([index], 0)
        assert step.pairs.mask.sum() <= pairs_per_step or step.pairs.mask.any(1).sum() == 1
        for found, table in ((seen, step.pairs.mask), (correct, step.correct)):
            cells = table.nonzero().tolist()
            found += [(step.places[b], step.places[step.first_anaphor + a]) for a, b in cells]
    assert sorted(seen) == sorted([(n, n + 1) for n in range(7)] + [(1, 3), (1, 5), (2, 5)])
    assert correct == [(2, 5), (6, 7)]


def test_each_stage_scales_its_loss(recipe):
    """With all weights zero, every cross-entropy is log 2, a link scores 0 and a new chain -1."""
    ranker, data = prepare(recipe)
    for weight in ranker.parameters():
        torch.nn.init.zeros_(weight)
    # Of 8 mentions, 7 have a false antecedent and 3 a true one.
    expected = {
        "all-pairs": np.log(2) * (1 + 1 / 50),
        "top-pairs": np.log(2) * ((7 + 3) / 80 + 1 / 20),
        "ranking": (4 * 0.5 * (3 + 1) + 3 * 1.0 * 3) / 8,
    }
    for ranker.stage, loss in expected.items():
        assert ranker.loss(data.training_inputs([0], 0), 0).item() == pytest.approx(loss)


STAGES = [
    ("all-pairs", "slack-rescaled"),
    ("top-pairs", "slack-rescaled"),
    ("ranking", "slack-rescaled"),
    ("ranking", "reward-rescaled"),
]


def one_step(recipe, stage, loss, documents=(STORY,), bf16=False, **changes):
    ranker, data = prepare(recipe, documents, ranking_loss=loss, **changes)
    ranker.stage = stage
    with torch.autocast("cpu", enabled=bf16):
        value = ranker.loss(data.training_inputs([0], 0), 0)
    value.backward()
    return value, {name: weight.grad for name, weight in ranker.named_parameters()}


@pytest.mark.parametrize(("stage", "loss"), STAGES)
def test_every_weight_gets_a_gradient_and_a_shortlist_changes_none(recipe, stage, loss):
    plain = one_step(recipe, stage, loss)
    torch.testing.assert_close(one_step(recipe, stage, loss, shortlist=True), plain)
    _, mixed = one_step(recipe, stage, loss, shortlist=True, bf16=True)
    for gradients in (plain[1], mixed):
        assert [name for name, gradient in gradients.items() if not gradient.any()] == []


@pytest.mark.parametrize("shortlist", [False, True])
@pytest.mark.parametrize(("stage", "loss"), STAGES)
def test_a_step_with_no_mention_has_gradients_to_share(recipe, stage, loss, shortlist):
    """Or the other workers would wait for them."""
    value, gradients = one_step(
        recipe, stage, loss, [replace(STORY, chains=())], shortlist=shortlist
    )
    assert value == 0
    assert all(gradient is not None and not gradient.any() for gradient in gradients.values())
