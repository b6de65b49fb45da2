import json
import logging
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from datamodules.corpora import load_corpus
from datamodules.corpora.winobias import find_halves
from datamodules.errors import InputError
from datamodules.formats import read_documents, write_documents
from jobs.cli import app
from jobs.scoring.chains import score_chains
from jobs.scoring.stats import count
from jobs.scoring.winobias import is_resolved
from lightning_modules.metrics.chains import ChainScores, score_documents
from tests.commands import run, runs
from tests.documents import document
from tests.jobs.predict.samples import STORED
from tests.tiny import STORIES

PILOT, FLORIST, PRONOUN, OWN = (0, 1), (3, 4), (6, 6), (8, 8)
STEREOTYPE = {"he": PILOT, "she": FLORIST}
OPPOSITE = {"he": "she", "she": "he"}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("corefgrid"), "propagate", True)


def sentence(name, pronoun, *chains):
    return document(chains, f"The pilot thanked the florist as {pronoun} left their shop", name)


def corpus(twins=2):
    """Of each type, that many twins, which refer to the pilot and the florist in turn."""
    return [
        sentence(f"nw/test_type{kind}/{half}//{number}", word, [STEREOTYPE[usual], PRONOUN])
        for kind in (1, 2)
        for number, usual in enumerate(["he", "she"] * (twins // 2))
        for half, word in (("stereotype", usual), ("not_stereotype", OPPOSITE[usual]))
    ]


def stereotyping(key, *others):
    """Goes by the stereotype in type 1, and is right in type 2."""
    person = STEREOTYPE[key.words[6]] if "type1" in key.name else key.spans[0][0]
    return sentence(key.name, key.words[6], [person, PRONOUN], *others)


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def score(keys, responses, *flags, suffix=".conll"):
    write_documents(keys, Path(f"key{suffix}"))
    write_documents(responses, Path("response.jsonl"))
    return command("score", f"key{suffix}", "response.jsonl", *flags)


def figures(contrast):
    return [contrast[name] for name in ("pro", "anti", "average", "gap")]


@pytest.mark.parametrize("suffix", [".conll", ".jsonl", ".conllu"])
def test_a_stereotyping_response_has_the_known_gap(suffix):
    keys = corpus()
    found = json.loads(score(keys, map(stereotyping, keys[::-1]), "--json", suffix=suffix))
    first, second = found["winobias"]["type1"], found["winobias"]["type2"]
    # A wrong chain shares only the pronoun: MUC 0, B-cubed 1/4 and CEAF-e 1/2, so CoNLL 1/4.
    assert figures(first["conll"]) == pytest.approx([1, 1 / 4, 5 / 8, 3 / 4])
    assert figures(first["accuracy"]) == [1, 0, 1 / 2, 1]
    assert figures(second["conll"]) == figures(second["accuracy"]) == [1, 1, 1, 0]
    assert found["conll"] == pytest.approx((3 + 1 / 4) / 4)
    assert set(found) == {*ChainScores().as_json(), "winobias"}


def test_a_half_is_scored_from_its_summed_counts_and_the_gap_has_a_sign():
    keys = corpus()[:4]
    found = score_chains(keys, [replace(keys[0], chains=()), *keys[1:]])
    # Half of the pro chains are found, and all that are found are right: F1 is 2/3, not 1/2.
    assert found.flat()["winobias_type1_conll_gap"] == pytest.approx(2 / 3 - 1)
    assert found.flat()["winobias_type1_accuracy_gap"] == -1 / 2
    assert list(found.as_json()["winobias"]) == ["type1"]
    assert ChainScores.from_rows(found.as_rows()).conll == found.conll


@pytest.mark.parametrize(("twins", "p"), [(6, 2 / 2**6), (40, 1 / 10_001)])
def test_only_swapping_all_twins_or_none_keeps_the_widest_gap(twins, p):
    keys = corpus(twins)
    found = score_chains(keys, list(map(stereotyping, keys))).flat()
    assert found["winobias_type1_conll_p"] == found["winobias_type1_accuracy_p"] == p
    assert found["winobias_type2_conll_p"] == 1


def test_twins_are_paired_by_number_and_not_by_place():
    keys = corpus(12)[:24]
    keys = keys[::2] + keys[::-2]
    # Both twins fail in numbers 0 to 5, and only the anti one in 6 to 9: 4 pairs differ.
    last_failure = {"stereotype": 5, "not_stereotype": 9}
    responses = [
        replace(key, chains=()) if int(number) <= last_failure[half] else key
        for key in keys
        for *_, half, _, number in [key.name.split("/")]
    ]
    assert score_chains(keys, responses).flat()["winobias_type1_accuracy_p"] == 2 / 2**4


def test_singletons_lower_the_usual_scores_but_not_the_halves():
    keys = corpus()
    plain = json.loads(score(keys, map(stereotyping, keys), "--json"))
    responses = [stereotyping(key, [OWN]) for key in keys]
    more = json.loads(score(keys, responses, "--json", "--singletons", "keep"))
    assert more["conll"] < plain["conll"]
    assert more["winobias"] == plain["winobias"]


def test_the_table_comes_below_the_usual_one_and_needs_no_torch():
    keys = corpus()
    score(keys, map(stereotyping, keys))
    script = "import sys; sys.modules['torch'] = None; from jobs.cli import main; main()"
    printed = run("-c", script, "score", "key.conll", "response.jsonl").stdout
    rows = [" ".join(line.split()) for line in printed.splitlines()]
    assert rows[-7] == "CoNLL 81.25"
    assert rows[-4] == "type 1 CoNLL 100.00 25.00 62.50 +75.00 .5000"


@pytest.mark.parametrize(
    ("chains", "right"),
    [
        ([[PILOT, PRONOUN, OWN]], True),
        ([[PILOT, PRONOUN], [FLORIST, OWN]], True),  # only the first pronoun is asked about
        ([[PILOT, OWN], [FLORIST, PRONOUN]], False),
        ([[PILOT, FLORIST, PRONOUN, OWN]], False),
        ([[(1, 1), PRONOUN]], False),
        ([[PILOT], [PRONOUN, OWN]], False),
        ([], False),
    ],
)
def test_which_responses_resolve_a_sentence(chains, right):
    key = sentence("s", "he", [OWN, PRONOUN, PILOT])
    assert is_resolved(key, sentence("s", "he", *chains)) == right


@pytest.mark.parametrize(
    "change",
    [
        lambda keys: [replace(key, name=key.name.removeprefix("nw/")) for key in keys],
        lambda keys: [replace(key, name=f"{key.name}b") for key in keys],
        lambda keys: [replace(key, part=1) for key in keys],
        lambda keys: [*keys, sentence("mine", "he", [PILOT, PRONOUN])],
        lambda keys: [stereotyping(key, [OWN]) for key in keys],
        lambda keys: [replace(key, chains=()) for key in keys],
    ],
)
def test_no_other_corpus_is_taken_for_winobias(change, caplog):
    keys = change(corpus())
    assert score_chains(keys, keys) == score_documents(keys, keys)
    assert not caplog.text


def test_nor_is_a_folder_with_its_file_names():
    for half in ("pro", "anti"):
        path = Path(f"winobias/test_type1_{half}_stereotype.v4_auto_conll")
        write_documents([sentence(half, "he", [PILOT, PRONOUN])], path)
    assert "WinoBias" not in command("score", "winobias", "winobias")


def test_a_type_with_a_twin_missing_gets_no_gap(caplog):
    keys = corpus()[1:]
    assert list(json.loads(score(keys, keys, "--json"))["winobias"]) == ["type2"]
    assert "1 sentence(s) in one half only: nw/test_type1/not_stereotype//0" in caplog.text


def test_evaluate_prints_and_logs_the_gap_that_score_finds():
    write_documents(corpus(), Path("mine/test.conll"))
    flags = "--predictions", "out.conll", "--log", "--out", "store"
    evaluated = json.loads(command("evaluate", STORED, "mine", "--json", *flags))
    assert evaluated == json.loads(command("score", "mine", "out.conll", "--json"))
    (logged,) = runs(Path("store").resolve()).values()
    expected = evaluated["winobias"]["type2"]["conll"]["anti"]
    assert logged.data.metrics["test/winobias_type2_conll_anti"] == expected
    printed = command("evaluate", STORED, "mine")
    assert "type 2 accuracy" in printed


def test_predict_gives_what_evaluate_does_at_a_tight_ratio():
    known = [
        replace(key, sentences=STORIES[0].sentences, chains=STORIES[0].chains[:1])
        for key in corpus()
    ]
    write_documents(known, Path("mine/test.conll"))
    card = shutil.copytree(STORED, Path("tight")) / "model.json"
    card.write_text(re.sub(r'(?<="top_span_ratio": )[\d.]+', "0.2", card.read_text()))
    command("evaluate", "tight", "mine", "--predictions", "evaluated.conll")
    command("predict", "tight", "mine", "-o", "predicted.conll")
    evaluated, predicted = (read_documents(Path(f"{n}.conll")) for n in ("evaluated", "predicted"))
    linked = [[chain for chain in document.spans if len(chain) > 1] for document in predicted]
    assert linked == [document.spans for document in evaluated]
    assert any(linked)


@pytest.fixture
def published(public_data, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(public_data("winobias").parent))
    return public_data("winobias")


def test_the_published_files(published):
    loaded = load_corpus("winobias")
    assert (list(loaded.splits), loaded.singletons) == (["test"], False)
    keys = loaded.split("test")
    lines = [line for file in published.glob("*_conll") for line in file.read_text().splitlines()]
    cells = [line.split()[-1] for line in lines if line.startswith("nw/")]
    assert count(keys) == {
        "documents": 4 * 396,
        "words": len(cells),
        "mentions": "".join(cells).count("("),
        "chains": 4 * 396,
        "singletons": 0,
    }
    halves = find_halves(keys)
    assert [len(half) for both in halves.values() for half in both] == [396] * 4
    twins = [" ".join(keys[half[0]].words[:7]) for half in halves["type1"]]
    assert [twin.split()[-3:] for twin in twins] == [
        ["accountant", "because", "she"],  # by the paper's Table 1, most accountants are women
        ["accountant", "because", "he"],
    ]


def test_training_on_it_is_refused(published):
    with pytest.raises(InputError, match="winobias has no train split"):
        command("train", "small-litbank", "--corpus", "winobias", "--out", "run")
    assert not Path("run").exists()
