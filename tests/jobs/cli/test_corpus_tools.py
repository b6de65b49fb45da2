import json
import logging
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from datamodules.errors import InputError
from datamodules.formats import read_documents, write_documents
from jobs.cli import app
from tests.datamodules.samples import GAP
from tests.documents import document
from tests.ldc_trees import put, write_ace

A, B, C, D = ((at, at) for at in range(4))
TEXT = "Ann said she left"


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("corefgrid"), "propagate", True)


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def scores(key="key.conll", response="response.jsonl", *options):
    return json.loads(run("score", key, response, "--json", *options))


def write(name, *documents):
    write_documents(documents, Path(name))


def command(*arguments, before=""):
    """The real command, in a process of its own."""
    root = str(Path(__file__).parents[3])
    script = (
        f"import sys; sys.path.insert(0, {root!r}); from jobs.cli import main\n{before}\nmain()"
    )
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


def test_json_and_table_give_a_worked_example():
    write("key.conll", document([[A, B, C], [D]], TEXT))
    write("response.jsonl", document([[A, B], [D]], TEXT))
    found = scores()
    metrics = ["muc", "b_cubed", "ceaf_e", "ceaf_m", "blanc", "lea", "mentions"]
    assert list(found) == [*metrics, "conll", "singleton_recall"]
    assert found["muc"] == pytest.approx({"precision": 1, "recall": 1 / 2, "f1": 2 / 3})
    assert found["b_cubed"]["recall"] == pytest.approx((4 / 3 + 1) / 4)
    assert scores("key.conll", "response.jsonl", "--singletons", "drop")["ceaf_e"][
        "f1"
    ] == pytest.approx(0.8)
    assert "MUC 100.00 50.00 66.67" in " ".join(run("score", "key.conll", "response.jsonl").split())


@pytest.mark.parametrize(
    ("name", "figure", "punished"),
    [
        ("score", lambda found: found["mentions"]["precision"], 2 / 3),
        ("compare", lambda found: found["scores"]["mentions_precision"]["first"]["value"], 2 / 3),
    ],
)
def test_singletons_count_by_default_only_if_the_key_has_them(name, figure, punished):
    write("key.conll", document([[A, C]], TEXT))
    write("full.conll", document([[A, C], [B]], TEXT))
    write("out.conll", document([[A, C], [D]], TEXT))
    responses = ["out.conll"] * (2 if name == "compare" else 1)
    for key, options, expected, note in (
        ("key.conll", [], 1, "singletons are left out"),
        ("full.conll", [], punished, "Singletons count"),
        ("key.conll", ["--singletons=keep"], punished, ""),
    ):
        done = CliRunner().invoke(app, [name, key, *responses, "--json", *options])
        assert figure(json.loads(done.stdout)) == pytest.approx(expected)
        assert note in done.stderr if note else not done.stderr
        assert note in run(name, key, *responses, *options)


def test_analyze_leaves_out_singletons_that_the_key_lacks():
    write("key.conll", document([[A, C]], TEXT))
    write("out.conll", document([[A, C], [D]], TEXT))
    found = {
        choice: run("analyze", "key.conll", "out.conll", "--json", *choice.split())
        for choice in ("", "--singletons=keep", "--singletons=drop")
    }
    assert found[""] == found["--singletons=drop"] != found["--singletons=keep"]
    assert "singletons are left out" in run("analyze", "key.conll", "out.conll")


def test_a_stray_singleton_stays_in_the_key_as_in_evaluate():
    pairs = [[(at, at), (at + 1, at + 1)] for at in range(0, 40, 2)]
    write("key.conll", document([*pairs, [(50, 50)]]))
    write("response.jsonl", document([*pairs, [(55, 55)]]))
    mentions = scores()["mentions"]
    assert (mentions["precision"], mentions["recall"]) == pytest.approx((1, 40 / 41))


def test_escape_codes_in_names_and_paths_do_not_reach_the_terminal():
    code = "\x1b[2J"
    write("key.jsonl", document([[A, C, C]], TEXT, f"a{code}\nerror: forged"))
    write(f"{code}.jsonl", document([[A, C]], TEXT, "b"))
    done = command("score", "key.jsonl", f"{code}.jsonl")
    assert (done.returncode, done.stderr.count("\n"), done.stderr.count(r"\x1b[2J")) == (2, 2, 3)
    assert r"first:  \x1b[2J.jsonl" in run("compare", *[f"{code}.jsonl"] * 3)


@pytest.mark.parametrize("response", [[[A, *[C] * 13]], [[A, C], [C] * 12]])
def test_a_dozen_repeats_are_counted_and_scored_once(response, caplog):
    write("key.conll", document([[A, C]], TEXT))
    write("response.conll", document(response, TEXT))
    assert scores("key.conll", "response.conll")["conll"] == 1
    assert "the response has 12 repeated span(s)" in caplog.text


def test_a_key_with_a_span_in_two_chains_scores_100_against_itself(caplog):
    write("key.conll", document([[A, B], [B, C, D]], TEXT))
    assert scores("key.conll", "key.conll")["conll"] == 1
    assert "the key has 1 repeated span(s)" in caplog.text


def test_part_0_is_part_000():
    write("key.conll", document([[A, C]], TEXT))
    put(Path("response.conll"), Path("key.conll").read_text().replace("part 000", "part 0"))
    assert scores("key.conll", "response.conll")["conll"] == 1


@pytest.mark.parametrize("doc_key", ["wsj_23_0", "wsj_23_000", "wsj_23", None])
def test_other_tools_names_and_predictions(doc_key):
    write("key.conll", document([[A, C]], TEXT, "wsj_23"))
    record = {"doc_key": doc_key, "tokens": TEXT.lower().split(), "clusters": [[A, C]]}
    put(Path("response.jsonl"), json.dumps(record | {"predicted_clusters": [[A, C, D]]}))
    assert scores()["muc"] == pytest.approx({"precision": 1 / 2, "recall": 1, "f1": 2 / 3})


def test_other_tokens_of_the_same_text_match_by_character(caplog):
    write(
        "key.conll",
        document([[(0, 0), (3, 3)]], "Jean-Luc can't see himself", "a"),
        document([], TEXT, "b"),
    )
    records = [
        {"text": TEXT, "clusters": []},
        {"text": "Jean-Luc can't see himself", "clusters": [[[0, 8], [19, 26]], [[0, 4]]]},
    ]
    put(Path("response.jsonl"), "\n".join(map(json.dumps, records)))
    found = scores("key.conll", "response.jsonl", "--singletons=keep")
    assert found["mentions"] == pytest.approx({"precision": 2 / 3, "recall": 1, "f1": 0.8})
    assert "tokenised differently in a_0" in caplog.text


def test_missing_extra_and_altered_documents_are_all_named():
    first, second, third = (document([[A, C]], TEXT, name) for name in ("one", "two", "three"))
    write("key.conll", first, second)
    write("response.jsonl", replace(first, sentences=(("Ann", "said", "he", "left"),)), third)
    with pytest.raises(
        InputError, match=r"lacks 1 .*two_0.*has 1 .*three_0.*one_0 \(word 2 is 'he'"
    ):
        scores()


def test_gap_and_chains_do_not_mix():
    put(Path("gap.tsv"), GAP)
    put(Path("answers.tsv"), "x-1\tTRUE\tFALSE\n")
    write("key.conll", document([[A, C]], TEXT))
    assert scores("gap.tsv", "answers.tsv")["f1"] == 1
    for key, response, found in (
        ("key.conll", "gap.tsv", "found GAP examples"),
        ("key.conll", "answers.tsv", "found GAP system output"),
        ("gap.tsv", "key.conll", "found CoNLL-2012"),
    ):
        with pytest.raises(InputError, match=found):
            scores(key, response)


def test_litbank_against_itself(public_data):
    folder = public_data("litbank") / "coref" / "conll"
    found = scores(folder, folder)
    assert {found.pop("conll"), found.pop("singleton_recall")} == {1}
    assert {value for metric in found.values() for value in metric.values()} == {1}


def test_stats_of_a_file_and_of_splits():
    write("own/train.conll", document([[A, C], [D]], TEXT, "a"), document([], 3, "b"))
    write("own/test.jsonl", document([[A]], 1, "c"))
    expected = {"documents": 2, "words": 7, "mentions": 3, "chains": 2, "singletons": 1}
    assert json.loads(run("stats", "own/train.conll", "--json")) == expected
    assert json.loads(run("stats", "own", "--split", "train", "--json")) == expected
    assert "train test all documents 2 1 3 words 7 1 8" in " ".join(run("stats", "own").split())


def test_convert_keeps_chains_and_never_overwrites_its_input():
    write("a.conll", original := document([[A, C], [D]], TEXT))
    run("convert", "a.conll", "b.conllu")
    run("convert", "b.conllu", "c.jsonl")
    assert read_documents(Path("c.jsonl")) == [original]
    for target, message in (("a.conll", "also the input"), ("a.csv", "use one of .jsonl")):
        with pytest.raises(InputError, match=message):
            run("convert", "a.conll", target)


def test_convert_writes_a_split_of_a_corpus_as_a_key(public_data, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(public_data("litbank").parent))
    run("convert", "litbank", "key.jsonl", "--split=dev", "--fold=3")
    listed = next(public_data("litbank").rglob("3/dev.ids")).read_text().split()
    written = [document.name for document in read_documents(Path("key.jsonl"))]
    assert sorted(written) == sorted(Path(name).stem for name in listed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sample"], "--split train, dev or test"),
        (["a.conll", "--fold=1"], "--split train, dev or test"),
        (["sample", "--split=tset"], "did you mean 'test'"),
        (["sample", "--split=test", "--predictions"], "takes no --predictions"),
    ],
)
def test_convert_does_not_guess_which_split_is_meant(arguments, message):
    with pytest.raises(InputError, match=message):
        run("convert", *arguments, "key.jsonl")


def test_bad_input_is_one_plain_message_and_no_output():
    put(Path("a.jsonl"), '{"sentences": [["a"]], "clusters": "[/bold]"}')
    result = command("convert", "a.jsonl", "b.conll")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert result.stderr.startswith("error: a.jsonl:1: ")
    assert "[/bold]" in result.stderr
    assert not Path("b.conll").exists()


def test_even_tokenising_imports_no_heavy_library():
    heavy = "print(sorted({'torch', 'ray', 'mlflow', 'spacy'} & set(sys.modules)))"
    folder = str(write_ace(Path("tree")))
    result = command(
        "score", folder, folder, before=f"import atexit; atexit.register(lambda: {heavy})"
    )
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "['spacy']")
