import csv
import io
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from datamodules.corpora.gap import GapOptions, load_gap
from datamodules.errors import InputError
from datamodules.formats import gap
from datamodules.gap_example import GapAnswer, GapExample, Label
from jobs.cli.keys import is_gap

ROWS = [
    ("x-1", "Ann met Eva. Then she waved.", "she", "Ann", "Eva", "A"),
    ("x-2", '"Zoë", said Tom; Max, "no", and his dog\'s gone', "his", "Tom", "Max", "NEITHER"),
]
EXPECTED = [
    GapExample("x-1", ROWS[0][1], (0, 3), (8, 11), (18, 21), Label.A),
    GapExample("x-2", ROWS[1][1], (12, 15), (17, 20), (32, 35), Label.NEITHER),
]


def resaved(text, change=lambda rows: rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(change([r.split("\t") for r in text.splitlines()]))
    return file.getvalue()


SAVINGS = {
    "clean": lambda text: text.encode(),
    "mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "Unicode Text": lambda text: resaved(text, delimiter="\t").encode("utf-16"),
    "commas": lambda text: resaved(text).encode(),
    "semicolons, all quoted": lambda t: resaved(t, delimiter=";", quoting=csv.QUOTE_ALL).encode(),
    "title and blank rows": lambda t: resaved(
        t, lambda r: [["GAP", ""], [], *r, ["", ""]]
    ).encode(),
    "columns moved": lambda t: resaved(t, lambda rows: [[*r[::-1], "", ""] for r in rows]).encode(),
    "exponents": lambda text: text.replace("\t18\t", "\t1,80E+01\t").encode(),
    "formatted cells": lambda t: t.replace("\t18\t", "\t18.0\t").replace("TRUE", "True").encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_file_reads_as_the_clean_one(saving, gap_tsv, tmp_path):
    path = tmp_path / "gap.tsv"
    path.write_bytes(SAVINGS[saving](gap_tsv(ROWS)))
    assert gap.gap_file_kind(path) == gap.EXAMPLES
    assert gap.read_examples(path) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("\t17\t", "\t18\t", 3, "x-2: B-offset 18 points at 'ax,', not 'Max'"),
        ("\t18\t", "\t-10\t", 2, "Pronoun-offset must be a whole number"),
        ("\t18\t", "\t18.5\t", 2, "Pronoun-offset must be a whole number"),
        ("she\t18", "he\t19", 2, "inside a longer word"),
        ("she\t18", "met\t4", 2, "the pronoun 'met' is none of"),
        ("\t8\tFALSE", "\t8\tTRUE", 2, "both TRUE"),
        ("\t8\tFALSE", "\t8\tmaybe", 2, "must be TRUE or FALSE"),
        ("x-2", "", 3, "no ID"),
        ("A-coref", "Other", 1, "no column a-coref"),
        ("URL", "A", 1, "two columns are named 'a'"),
        ("Then she", "Then\tshe", 2, "12 cells"),
    ],
)
def test_a_fault_is_refused_with_its_row(old, new, line, cause, gap_tsv, tmp_path):
    path = tmp_path / "gap.tsv"
    path.write_text(gap_tsv(ROWS).replace(old, new))
    with pytest.raises(InputError, match=cause) as refusal:
        gap.read_examples(path)
    assert (refusal.value.path, refusal.value.line) == (path, line)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text("a é😀\"',;\t\n\u2028", max_size=12), st.sampled_from("\t,;"))
def test_any_text_survives_a_spreadsheet(tmp_path_factory, before, delimiter):
    text, shift = f"{before} Ann, Eva: she", len(before)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(
            ["ID", "Text", "Pronoun", "Pronoun-offset", "A", "A-offset", "B", "B-offset"]
        )
        writer.writerow(["x", text, "she", shift + 11, "Ann", shift + 1, "Eva", shift + 6])
    (example,) = gap.read_examples(path, labelled=False)
    assert example.text == text
    assert [example.words(span) for span in example.spans] == ["Ann", "Eva", "she"]


def test_answers_are_written_in_both_formats(tmp_path):
    answers = [GapAnswer.weighing([0.5, 0.25, 0.25]), GapAnswer.choosing(Label.B)]
    for name in ("out.tsv", "out.csv"):
        gap.write_answers(EXPECTED, answers, tmp_path / name)
    assert (tmp_path / "out.tsv").read_text() == "x-1\tTRUE\tFALSE\nx-2\tFALSE\tTRUE\n"
    assert (tmp_path / "out.csv").read_text() == "ID,A,B,NEITHER\nx-1,0.5,0.25,0.25\nx-2,0,1,0\n"
    assert gap.gap_file_kind(tmp_path / "out.tsv") == gap.DECISIONS
    assert gap.gap_file_kind(tmp_path / "out.csv") == gap.PROBABILITIES
    with pytest.raises(InputError, match="official"):
        gap.write_answers(EXPECTED, answers, tmp_path / "out.conll")


def test_an_id_never_becomes_a_formula(tmp_path):
    example, path = GapExample("=1+1", "", (0, 0), (0, 0), (0, 0)), tmp_path / "out.csv"
    gap.write_answers([example], [GapAnswer.choosing(Label.A)], path)
    assert path.read_text().splitlines()[1] == "'=1+1,1,0,0"
    assert list(gap.read_answers(path)) == ["=1+1"]


@pytest.mark.parametrize(
    "text",
    ["ID\tB-coref\tA-coref\nx-1\tFALSE\tTRUE\n", "Run 3\nA coref;id;B coref\ntrue;x-1;false\n"],
)
def test_a_header_says_which_answer_is_which(text, tmp_path):
    (path := tmp_path / "out.tsv").write_text(text)
    assert gap.gap_file_kind(path) == gap.DECISIONS
    assert gap.read_answers(path) == {"x-1": GapAnswer(True, False)}


@pytest.mark.parametrize("text", ["FALSE\tTRUE\tx-1\n", "TRUE\tFALSE\n"])
def test_answers_with_no_header_must_start_with_their_id(text, tmp_path):
    (path := tmp_path / "out.tsv").write_text(text)
    with pytest.raises(InputError, match=r"out\.tsv:1: .*columns are ID, A-coref and B-coref"):
        gap.read_answers(path)


def test_corrections_with_no_rows_do_not_pass_for_corrected_labels(tmp_path):
    (tmp_path / "test.csv").write_text(
        "ID,Text,Pronoun,Pronoun-offset,A,A-offset,A-coref,B,B-offset,B-coref\n"
        "x-1,Ann met Eva. She waved.,She,13,Ann,0,FALSE,Eva,8,TRUE\n"
    )
    (tmp_path / "corrections.tsv").write_text("ID\tlabel\n")
    with pytest.raises(InputError, match="no corrections"):
        load_gap(str(tmp_path), GapOptions(corrections=True))


def test_probabilities_from_a_spreadsheet(tmp_path):
    (path := tmp_path / "out.csv").write_text("id;Neither;A;B\nx-1;0,25;50%;2,5E-1\n")
    assert gap.read_answers(path)["x-1"] == GapAnswer(True, False, (0.5, 0.25, 0.25))


@pytest.mark.parametrize("row", ["0,0,0", "1,-1,1", "1,nan,1", "inf,1,1", "1,1", "a,b,c"])
def test_bad_probabilities_are_refused(row, tmp_path):
    (path := tmp_path / "out.csv").write_text(f"ID,A,B,NEITHER\nx-1,1,1,1\nx-2,{row}\n")
    with pytest.raises(InputError, match=r"out\.csv:3: "):
        gap.read_answers(path)


@pytest.mark.parametrize(
    "text",
    [
        "# begin document\n0\tis\t_\n1\ttrue\t_\n# end document\n",
        '{"sentences": [["x", "ID", "text", "pronoun", "a", "b", "neither", "x"]]}\n',
        "",
    ],
)
def test_chain_files_are_not_taken_for_gap(text, tmp_path):
    (path := tmp_path / "file").write_text(text)
    assert gap.gap_file_kind(path) is None
    with pytest.raises(InputError, match="expected GAP answers"):
        gap.read_answers(path)


def test_the_real_corpus_and_its_corrections(public_data, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(public_data("gap").parent))
    if not (public_data("gap") / "corrections.tsv").is_file():
        pytest.skip("the gap corpus has no corrections.tsv")
    plain, fixed = (load_gap("gap", GapOptions(corrections=flag)) for flag in (False, True))
    assert [len(plain.split(name)) for name in ("train", "dev", "test")] == [2000, 454, 2000]
    assert plain.split("train")[0].id == "development-1"
    assert Counter(example.feminine for example in plain.split("test")) == {True: 1000, False: 1000}
    pairs = [
        p for name in plain.splits for p in zip(plain.split(name), fixed.split(name), strict=True)
    ]
    assert sum(old != new for old, new in pairs) == 171
    assert (plain.tags["labels"], fixed.tags["labels"]) == ("original", "corrected")
    assert plain.fingerprint != fixed.fingerprint


def test_corrections_come_from_the_published_notes(gap_tsv, tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    (folder := tmp_path / "gap").mkdir()
    notes = {
        "dev": "1-Eva (B)\n\n#2-Tom (A)?",
        "val": "1 - either\n2 - Tom (A)",
        "tst": "1 - neither",
    }
    for split, short in zip(("development", "validation", "test"), notes, strict=True):
        (folder / f"gap-{split}.tsv").write_text(gap_tsv(ROWS).replace("x-", f"{split}-"))
        (folder / f"corrections_{short}.csv").write_text(notes[short])
    splits = load_gap("gap", GapOptions(corrections=True)).splits
    assert {name: [example.label.name for example in splits[name]] for name in splits} == {
        "train": ["B", "NEITHER"],
        "dev": ["A", "A"],
        "test": ["NEITHER", "NEITHER"],
    }


def test_two_examples_with_one_id_are_refused(tmp_path):
    header = "ID,Text,Pronoun,Pronoun-offset,A,A-offset,B,B-offset"
    rows = [f"1,Ann met Eva. She {verb}.,She,13,Ann,0,Eva,8" for verb in ("left", "ran")]
    (tmp_path / "joined.csv").write_text("\n".join([header, *rows]))
    with pytest.raises(InputError, match=":3: another example already has the ID 1"):
        gap.read_examples(tmp_path / "joined.csv", labelled=False)


def test_ten_columns_numbered_from_one_are_not_taken_for_conll_u(tmp_path):
    header = "ID Text Pronoun Pronoun-offset A A-offset A-coref B B-offset B-coref"
    row = "1\tTom met Max and he left.\the\t16\tTom\t0\tTRUE\tMax\t8\tFALSE\n"
    key = tmp_path / "key.tsv"
    key.write_text(header.replace(" ", "\t") + "\n" + row)
    assert is_gap(key)
