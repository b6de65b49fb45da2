import json

import numpy as np
import pytest
from typer.testing import CliRunner

from datamodules.gap_example import GapAnswer, GapExample, Label
from datamodules.language import syntax
from jobs.analysis import gap_page, gap_slices
from jobs.analysis.gap_pairs import minimal_pairs
from jobs.cli import app

MARKUP = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"
TEXT = f"{MARKUP} <b>Ann</b> &amp; {{{{ 7*7 }}}} Eva, and she left."
ROWS = [
    ("<i>1</i>", TEXT, "she", "<b>Ann</b>", "Eva", "A"),
    ("2", "Tom met Max and he left.", "he", "Tom", "Max", "NEITHER"),
    ("3", "Tom met Max and he won.", "he", "Tom", "Max", "B"),
]
ANSWERS = "ID,A,B,NEITHER\n<i>1</i>,.1,.8,.1\n2,.7,.1,.2\n3,.2,.7,.1\n"


@pytest.fixture
def analyze(gap_tsv, tmp_path):
    def run(*flags):
        key, response, page = (tmp_path / name for name in ("key.tsv", "<u>$.csv", "page.html"))
        key.write_text(gap_tsv(ROWS))
        response.write_text(ANSWERS)
        arguments = ["analyze", str(key), str(response), "-o", str(page), *flags]
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0
        return json.loads(done.stdout) if "--json" in flags else page

    return run


def test_the_page_in_a_browser(analyze, spacy_model, open_page, tmp_path):
    page = open_page(analyze())
    assert page.title() == "GAP error analysis"
    assert page.locator("body :is(script, b, i, u)").count() == 0
    assert page.locator("#subject").text_content() == "<u>$.csv against key.tsv"
    assert page.locator("#worst .text").all_text_contents() == [TEXT, ROWS[1][1]]
    assert page.locator("#worst mark").all_text_contents()[:3] == ["<b>Ann</b>", "Eva", "she"]
    # Parallelism picks the subject Tom in rows 2 and 3, and the response is right in 3 alone.
    assert page.locator("#rescued .text").all_text_contents() == [ROWS[2][1]]
    assert page.locator("#scores td").all_text_contents()[:2] == ["<u>$.csv", "0.400"]
    masculine = page.locator("#confusion table").nth(2).locator("td.number")
    assert "".join(masculine.all_text_contents()) == "000010100"
    drawn = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth > 0)")
    assert drawn == [True] * 6


def test_without_a_parser_the_page_says_what_is_missing(analyze, monkeypatch):
    monkeypatch.setattr(syntax, "MODEL", "no_such_model")
    page = analyze().read_text()
    assert "install-spacy-model" in page
    assert "2 of 2 mistakes" in page


def test_json_holds_the_confusion_and_the_mistakes(analyze, monkeypatch):
    monkeypatch.setattr(syntax, "MODEL", "no_such_model")
    printed = analyze("--json")
    assert (printed["f1"], printed["mistakes"]) == (pytest.approx(0.4), ["<i>1</i>", "2"])
    assert printed["confusion"]["feminine"]["A"] == {"A": 0, "B": 1, "NEITHER": 0}
    assert printed["confusion"]["all"]["NEITHER"] == {"A": 1, "B": 0, "NEITHER": 0}


def test_nested_mentions_are_both_marked():
    example = GapExample("", "Ann Lee, she", (0, 7), (4, 7), (9, 12))
    assert gap_page.pieces(example) == [
        ("Ann ", ["a"]),
        ("Lee", ["a", "b"]),
        (", ", []),
        ("she", ["pronoun"]),
    ]


def test_quartiles_keep_equal_values_together():
    values = [1, 9, 1, None, 1, 1, 5, 6, 7]
    assert gap_slices.quartiles(values) == {"1": [0, 2, 4, 5], "5-6": [6, 7], "7-9": [1, 8]}


def test_what_figure_4_measures(spacy_model):
    text = "Mary thanked Susan. She left."
    example = GapExample("", text, (0, 4), (13, 18), (20, 23), Label.A)
    parts = [list(slicing.parts) for slicing in gap_slices.slicings([example])]
    assert parts == [["right"], ["33"], ["43"], ["2"], ["7"], ["2"]]


def test_the_bootstrap_has_the_spread_of_half_samples():
    example = GapExample("", "he", (0, 0), (0, 0), (0, 2), Label.A)
    answers = [GapAnswer.choosing(Label.A)] * 160 + [GapAnswer.choosing(Label.B)] * 40
    rows = gap_slices.tallies([example] * 200, answers)
    assert gap_slices.f1(rows) == pytest.approx(0.8)
    assert gap_slices.resampled_f1(rows).std() == pytest.approx(np.sqrt(0.8 * 0.2 / 100), rel=0.1)


def test_a_minimal_pair_differs_only_in_its_cue():
    pairs = minimal_pairs()
    assert len({pair.kind for pair in pairs}) == 7

    def without_cue(pair):
        start, end = pair.cue or pair.example.pronoun
        return pair.example.text[:start], pair.example.text[end:]

    for first, second in zip(pairs[::2], pairs[1::2], strict=True):
        assert first.example.text != second.example.text
        assert without_cue(first) == without_cue(second)
