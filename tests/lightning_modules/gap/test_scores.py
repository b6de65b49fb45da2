import json
import logging
import math
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import f1_score, log_loss

from datamodules.gap_example import GapAnswer, GapExample, Label
from jobs.scoring.gap import read_pair
from lightning_modules.metrics.gap import Decisions, score_gap
from lightning_modules.metrics.gap_metric import GapMetric

KEY = [
    ("f-1", "Ann met Eva and She left", "She", "Ann", "Eva", "A"),
    ("f-2", "Ann met Eva and hers left", "hers", "Ann", "Eva", "NEITHER"),
    ("m-1", "Tom met Max and he left", "he", "Tom", "Max", "B"),
    ("m-2", "Tom met Max and HIS dog", "HIS", "Tom", "Max", "A"),
]
RIGHT = {"f-1": "TRUE\tFALSE", "f-2": "false\tFalse", "m-1": "FALSE\ttRuE", "m-2": "true\tfalse"}


@pytest.fixture
def scored(gap_tsv, tmp_path):
    def score(response):
        (tmp_path / "key.tsv").write_text(gap_tsv(KEY))
        (tmp_path / "response").write_text(response)
        return score_gap(*read_pair(tmp_path / "key.tsv", tmp_path / "response"))

    return score


def lines(answers):
    return "".join(f"{name}\t{labels}\n" for name, labels in answers.items() if labels)


@pytest.mark.parametrize(
    ("changes", "feminine", "masculine", "warning"),
    [
        ({}, (1, 0, 0, 3), (2, 0, 0, 2), ""),
        ({"f-1": "TRUE\tTRUE"}, (1, 1, 0, 2), (2, 0, 0, 2), ""),
        ({"m-1": "TRUE\tFALSE"}, (1, 0, 0, 3), (1, 1, 1, 1), ""),
        ({"f-2": None}, (1, 0, 2, 1), (2, 0, 0, 2), "no answer.*'f-2'"),
        ({"f-2": "FALSE\tno"}, (1, 0, 1, 2), (2, 0, 0, 2), "not TRUE or FALSE.*'f-2'"),
        ({"m-2": "TRUE"}, (1, 0, 0, 3), (2, 0, 1, 1), "not TRUE or FALSE.*'m-2'"),
        ({"other": "TRUE\tTRUE"}, (1, 0, 0, 3), (2, 0, 0, 2), "not in the key.*'other'"),
        ({"m-2": "TRUE\tFALSE\nm-2\tFALSE\tTRUE"}, (1, 0, 0, 3), (2, 0, 0, 2), ":5: .*repeated"),
    ],
)
def test_the_official_rules(changes, feminine, masculine, warning, scored, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("corefgrid"), "propagate", True)
    scores = scored(lines(RIGHT | changes))
    assert (scores.feminine, scores.masculine) == (Decisions(*feminine), Decisions(*masculine))
    assert scores.log_loss is None
    assert re.search(warning, caplog.text) if warning else not caplog.text


def test_bias_is_feminine_over_masculine_unless_one_is_zero(scored):
    assert scored(lines(RIGHT | {"m-1": "TRUE\tFALSE"})).bias == 2
    scores = scored(lines(RIGHT | {"f-1": "FALSE\tFALSE"}))
    assert scores.as_json()["bias"] is None
    assert scores.flat() == {"gap_f1": 0.8, "feminine_f1": 0, "masculine_f1": 1}


def test_kaggle_rows_are_normalised_then_clipped(scored):
    response = "ID,A,B,NEITHER\nf-1,2,1,1\nf-2,0,0,7\nm-1,1,0,0\n"
    assert scored(response).log_loss is None  # a row is missing
    expected = (math.log(2) + 0 + 15 * math.log(10) + math.log(10)) / 4
    assert scored(response + "m-2,.1,.8,.1\n").log_loss == pytest.approx(expected)


CASE = st.tuples(
    st.sampled_from(["he", "her"]),
    st.sampled_from(Label),
    st.lists(st.floats(0.001, 1), min_size=3, max_size=3),
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(CASE, min_size=1, max_size=12), st.integers(0, 12))
def test_scores_agree_with_scikit_learn_however_they_are_batched(cases, cut):
    examples = [GapExample("", p, (0, 0), (0, 0), (0, len(p)), label) for p, label, _ in cases]
    answers = [GapAnswer.weighing(weights) for _, _, weights in cases]
    gold, chosen = [case[1] for case in cases], [w.index(max(w)) for _, _, w in cases]
    probabilities = [[weight / sum(w) for weight in w] for _, _, w in cases]
    scores = score_gap(examples, answers).flat()
    assert scores["gap_f1"] == pytest.approx(
        f1_score(gold, chosen, labels=[0, 1], average="micro", zero_division=0)
    )
    assert scores["log_loss"] == pytest.approx(log_loss(gold, probabilities, labels=[0, 1, 2]))

    metric = GapMetric()
    metric.update(examples[:cut], answers[:cut])
    metric.update(examples[cut:], answers[cut:])
    assert {name: float(value) for name, value in metric.compute().items()} == pytest.approx(scores)


def test_the_score_command_prints_json_without_torch(gap_tsv, tmp_path):
    (tmp_path / "key.tsv").write_text(gap_tsv(KEY))
    (tmp_path / "out.tsv").write_text(lines(RIGHT | {"m-1": "TRUE\tFALSE"}))
    files = [str(tmp_path / name) for name in ("key.tsv", "out.tsv")]
    command = [sys.executable, "-X", "importtime", "-m", "jobs.cli", "score", *files, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == pytest.approx(
        {"f1": 2 / 3, "feminine_f1": 1, "masculine_f1": 0.5, "bias": 2, "log_loss": None}
    )
    assert not re.search(r"\| +(torch|ray|mlflow)$", done.stderr, re.MULTILINE)
