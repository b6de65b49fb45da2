import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.simulated import GAP_HEADER, flawed
from datamodules.errors import InputError
from datamodules.formats import write_documents
from datamodules.formats.gap import write_answers
from jobs.cli import app
from tests.commands import run
from tests.jobs.scoring.samples import fair_answers, random_examples, random_keys

KEYS, EXAMPLES = random_keys(20), random_examples(40)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    write_documents(KEYS, Path("key.conll"))
    write_documents([flawed(key, 0.3, rng) for key in KEYS], Path("weak.conll"))
    write_documents([flawed(key, 0.2, rng) for key in KEYS][::-1], Path("strong.jsonl"))
    write_documents(KEYS[:1], Path("one.conll"))
    rows = (
        f"{e.id}\t{e.text}\t{e.text[14:17]}\t14\tAl\t0\t{e.label == 0}\tJo\t7\t{e.label == 1}\n"
        for e in EXAMPLES
    )
    Path("gap.tsv").write_text(GAP_HEADER + "".join(rows))
    for name in ("a.csv", "b.csv", "bare.tsv"):
        write_answers(EXAMPLES, fair_answers(EXAMPLES, rng), Path(name))


def output(line):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def compared(line):
    return json.loads(output(f"compare {line} --json"), parse_constant=pytest.fail)


def scored(line):
    flat = {}
    for name, value in json.loads(output(f"score {line} --json")).items():
        parts = value if isinstance(value, dict) else {"": value}
        flat |= {f"{name}_{part}".rstrip("_"): number for part, number in parts.items()}
    return flat


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("key.conll", "weak.conll", "strong.jsonl"),
        ("key.conll --singletons drop", "weak.conll", "strong.jsonl"),
        ("gap.tsv", "a.csv", "b.csv"),
    ],
)
def test_every_score_of_score_is_compared(key, first, second):
    found = compared(f"{key} {first} {second}")["scores"]
    ours, theirs = (scored(f"{key} {response}") for response in (first, second))
    expected = {
        "first": ours,
        "second": theirs,
        "difference": {n: theirs[n] - ours[n] for n in ours},
    }
    for side, scores in expected.items():
        assert {name: row[side]["value"] for name, row in found.items()} == pytest.approx(scores)
        for row in found.values():
            low, high = row[side]["interval"]
            assert low <= row[side]["value"] <= high and 0 < row["p"] <= 1
    table = output(f"compare {key} {first} {second}").partition("\n\n")[0]
    assert sum(line[0] != " " for line in table.splitlines()[2:]) == len(ours)


def test_the_seed_decides_the_resamples_and_the_order_of_responses_only_the_sign():
    line = "key.conll weak.conll strong.jsonl"
    found = compared(line)
    assert found == compared(f"{line} --seed 0")
    assert found["scores"] != compared(f"{line} --seed 1")["scores"]
    assert (found["units"], found["swaps"], found["exact"]) == (20, 10_000, False)
    conll = found["scores"]["conll"]
    turned = compared("key.conll strong.jsonl weak.conll")["scores"]["conll"]
    low, high = conll["difference"]["interval"]
    assert turned["p"] == conll["p"]
    assert turned["difference"]["interval"] == pytest.approx([-high, -low])
    narrow = compared(f"{line} --confidence 0.5")["scores"]["conll"]["difference"]["interval"]
    assert low < narrow[0] < narrow[1] < high


def test_identical_responses_do_not_differ():
    for row in compared("key.conll weak.conll weak.conll")["scores"].values():
        assert (row["p"], row["difference"]) == (1, {"value": 0, "interval": [0, 0]})
    assert "same counts on every example" in output("compare gap.tsv a.csv a.csv")


def test_one_document_proves_nothing():
    write_documents([flawed(KEYS[0], 0.4, random.Random(0))], Path("poor.conll"))
    found = compared("one.conll poor.conll one.conll")
    conll = found["scores"]["conll"]
    assert (found["smallest_p"], conll["p"]) == (1, 1)
    assert conll["second"] == {"value": 1, "interval": None}
    assert "cannot be below 1." in output("compare one.conll poor.conll one.conll")


def test_only_a_response_with_probabilities_has_a_log_loss():
    found = compared("gap.tsv a.csv bare.tsv")["scores"]
    loss, nothing = found["log_loss"], {"value": None, "interval": None}
    assert loss["first"]["interval"] and found["f1"]["p"]
    assert (loss["second"], loss["difference"], loss["p"]) == (nothing, nothing, None)
    assert output("compare gap.tsv a.csv bare.tsv").count(" - ") == 2


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("key.conll", "weak.conll", "one.conll"),
        ("key.conll", "weak.conll", "a.csv"),
        ("key.conll", "weak.conll", "absent.conll"),
        ("gap.tsv", "a.csv", "weak.conll"),
    ],
)
def test_what_score_refuses_is_refused_in_the_same_words(key, good, bad):
    with pytest.raises(InputError) as expected:
        output(f"score {key} {bad}")
    for responses in (f"{good} {bad}", f"{bad} {good}"):
        with pytest.raises(InputError) as found:
            output(f"compare {key} {responses}")
        assert str(found.value) == str(expected.value)


@pytest.mark.parametrize("confidence", ["95", "1", "0.05", "nan"])
def test_a_confidence_is_a_fraction(confidence):
    with pytest.raises(InputError, match=r"such as 0\.95"):
        output(f"compare key.conll weak.conll weak.conll --confidence {confidence}")


def test_no_heavy_library_is_imported():
    script = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[3])!r})\n"
        "from jobs.cli import app\n"
        "app(['compare', 'key.conll', 'weak.conll', 'strong.jsonl'], standalone_mode=False)\n"
        "print({'torch', 'ray', 'mlflow'} & set(sys.modules))"
    )
    assert run("-c", script).stdout.endswith("set()\n")
