import csv
import io
import json
import statistics

import pytest

from datamodules.errors import InputError
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.cells import plan_cells
from jobs.reproduce.lu_ng import reproduce_scores, reproduce_settings
from jobs.reproduce.sheet import Sheet
from jobs.trials.campaign import Means
from tests import ldc_trees
from tests.commands import run, runs, store
from tests.jobs.test_ldc_sweeps import IN_TURN
from tests.lstm import tiny as lstm
from tests.ranker import tiny as ranker

# Table 3, typed from the paper: CoNLL, MUC, Sing. and MD on ACE, OntoNotes and KBP.
TABLE_3 = {
    "stanford": "38.6 57.9 56.8 50.6 65.5 74.3 - 80.1 26.2 48.8 42.8 26.4",
    "glove": "68.0 76.6 67.0 87.4 68.1 76.7 - 82.0 65.9 71.3 63.2 82.4",
    "elmo": "71.8 79.5 70.1 90.4 73.0 80.5 - 85.1 69.7 73.8 67.5 85.3",
    "spanbert-base": "75.7 83.1 71.5 91.6 77.4 83.7 - 87.1 71.3 75.6 67.5 86.3",
    "spanbert-large": "78.9 85.4 75.1 92.3 79.6 85.3 - 88.2 75.8 80.1 71.1 88.5",
}


@pytest.mark.parametrize("system", TABLE_3)
def test_table_9_agrees_with_table_3_and_with_itself(system):
    rows = [published.scores(system, corpus) for corpus in ("ace", "ontonotes", "kbp")]
    shown = [f"{100 * r[k]:.1f}" if k in r else "-" for r in rows for k in published.TABLE3]
    assert shown == TABLE_3[system].split()
    for row in rows:
        for metric in ("muc", "b_cubed", "ceaf_e", "lea", "mentions"):
            both = [row[f"{metric}_recall"], row[f"{metric}_precision"]]
            assert statistics.harmonic_mean(both) == pytest.approx(row[f"{metric}_f1"], abs=0.0015)


def test_table_2_shows_the_fifteen_presets_and_marks_a_departure(tmp_path):
    whole = reproduce_settings(plan_cells([], None, {}, False), tmp_path)
    assert len(whole.sheet.rows) == 15
    assert not [cell for row in whole.sheet.rows for cell in row if "paper" in cell or "*" in cell]
    cells = plan_cells(["GloVe-kbp"], None, {"max_span_width": 5}, False)
    (row,) = reproduce_settings(cells, tmp_path).sheet.rows
    assert row[:4] == ["kbp", "glove*", "5 (paper: 20)", "50"]
    assert len(list(tmp_path.glob("lu-ng/*/table2.tex"))) == 2


@pytest.mark.parametrize(
    ("only", "changes", "message"),
    [(["standford"], {}, "stanford"), (["stanford"], {"encoder_lr": 1}, "encoder_lr")],
)
def test_an_unknown_system_or_setting_is_refused(only, changes, message):
    with pytest.raises(InputError, match=message):
        plan_cells(only, None, changes, False)


def test_on_litbank_every_cell_is_marked_as_a_stand_in():
    cells = plan_cells([], "litbank", {}, paper_settings=False)
    presets = "stanford-litbank glove-litbank elmo-ace small-litbank spanbert-large-ace"
    assert [cell.recipe.preset for cell in cells] == presets.split()
    assert all("corpus=litbank" in cell.recipe.stand_in for cell in cells)
    assert "encoder=sentence-transformers" in cells[3].recipe.stand_in
    assert {c.recipe.stand_in for c in plan_cells([], "litbank", {}, True)} == {"corpus=litbank"}


def test_a_table_with_nothing_to_run_says_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    done = reproduce_scores("table9", plan_cells([], None, {}, False), 1, 1, Means(tmp_path))
    assert not done.complete
    assert ["LDC2006T06" in note for note in done.sheet.notes[1:]] == [True, False, False]


def test_text_stays_text_in_every_format():
    sheet = Sheet("t", ["a", "b"], [["=cmd|<b>_x", r"5% & \input{y}"]], labels=1)
    assert r"| =cmd\|\<b\>\_x | 5% \& \\input{y} |" in sheet.markdown
    assert list(csv.reader(io.StringIO(sheet.csv)))[1][0] == "'=cmd|<b>_x"
    assert r"\_x & 5\% \& \textbackslash{}input\{y\} \\" in sheet.latex


def test_cells_run_where_they_can_and_a_second_table_trains_nothing(tmp_path, monkeypatch):
    ldc_trees.write_ace(tmp_path / "ace")
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    flags = [*lstm.flags("glove", tmp_path), *ranker.flags(tmp_path), "--set=epochs=3"]
    flags += [f"--only={name}" for name in ("stanford-ace", "glove", "elmo-ace")]
    command = ["jobs.cli", "reproduce", *flags, "--max-concurrent=1", f"--out={tmp_path}"]
    done = run("-c", IN_TURN, json.dumps([[*command, "table3"], [*command, "table9", "--json"]]))

    table3, _, table9 = done.stdout.rstrip().rpartition("\n")
    result = json.loads(table9)
    cells = {(cell["system"], cell["corpus"]): cell for cell in result["cells"]}
    assert "_options.json" in cells["elmo", "ace"]["problem"]
    assert "Linguistic Data Consortium" in cells["glove", "kbp"]["problem"]
    assert done.stderr.count("  epoch ") == 2 * 3
    logged = runs(tmp_path)
    assert [each.info.status for each in logged.values()] == ["FINISHED"] * 3
    for system in ("stanford", "glove"):
        (repeat,) = cells[system, "ace"]["runs"]
        conll = logged[repeat["run"]].data.metrics["test/conll"]
        assert logged[result["run"]].data.metrics[f"test/{system}-ace/conll"] == conll
        row = ["ace", f"{system}*", "ours", f"{100 * conll:.1f}"]
        assert row in [line.split()[:4] for line in table3.splitlines()]
    (folder,) = store(tmp_path).list_artifacts(result["run"])
    kept = {
        a.path.split("/")[1] for a in store(tmp_path).list_artifacts(result["run"], folder.path)
    }
    assert kept == {f"table{n}.{suffix}" for n in (3, 9) for suffix in ("md", "csv", "tex", "json")}
