import csv
import io
import statistics
from pathlib import Path

import pytest
from typer.testing import CliRunner

from datamodules.errors import InputError
from datamodules.formats import read_documents
from datamodules.perturbations.kinds import KINDS
from jobs.analysis.classes import CLASSES
from jobs.cli import app
from jobs.reproduce import lu_ng_published as published
from jobs.reproduce.layouts import LAYOUTS
from jobs.reproduce.run import plan_cells, plan_studies, reproduce
from jobs.sheet import Sheet
from jobs.trials.launch import LaunchOptions
from jobs.trials.trial import Trial
from tests import ldc_trees
from tests.commands import call, printed, runs, store
from tests.lightning_modules.lstm import tiny as lstm
from tests.lightning_modules.ranker import tiny as ranker

# Table 3, typed from the paper: CoNLL, MUC, Sing. and MD on ACE, OntoNotes and KBP.
TABLE_3 = {
    "stanford": "38.6 57.9 56.8 50.6 65.5 74.3 - 80.1 26.2 48.8 42.8 26.4",
    "glove": "68.0 76.6 67.0 87.4 68.1 76.7 - 82.0 65.9 71.3 63.2 82.4",
    "elmo": "71.8 79.5 70.1 90.4 73.0 80.5 - 85.1 69.7 73.8 67.5 85.3",
    "spanbert-base": "75.7 83.1 71.5 91.6 77.4 83.7 - 87.1 71.3 75.6 67.5 86.3",
    "spanbert-large": "78.9 85.4 75.1 92.3 79.6 85.3 - 88.2 75.8 80.1 71.1 88.5",
}
SCORES = LAYOUTS["table3"]


def reproduce_settings(cells, out):
    return reproduce(LAYOUTS["table2"], cells, None, 1, LaunchOptions(out))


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
    whole = reproduce_settings(plan_cells(SCORES, [], None, {}, False), tmp_path)
    assert len(whole.sheet.rows) == 15
    assert not [cell for row in whole.sheet.rows for cell in row if "paper" in cell or "*" in cell]
    cells = plan_cells(SCORES, ["GloVe-kbp"], None, {"max_span_width": 5}, False)
    (row,) = reproduce_settings(cells, tmp_path).sheet.rows
    assert row[:4] == ["kbp", "glove*", "5 (paper: 20)", "50"]
    assert len(list(tmp_path.glob("lu-ng/*/table2.tex"))) == 2


@pytest.mark.parametrize(
    ("only", "changes", "message"),
    [(["standford"], {}, "stanford"), (["stanford"], {"encoder_lr": 1}, "encoder_lr")],
)
def test_an_unknown_system_or_setting_is_refused(only, changes, message):
    with pytest.raises(InputError, match=message):
        plan_cells(SCORES, only, None, changes, False)


def test_on_litbank_every_cell_is_marked_as_a_stand_in():
    cells = plan_cells(SCORES, [], "litbank", {}, paper_settings=False)
    presets = "stanford-litbank glove-litbank elmo-ace small-litbank spanbert-large-ace"
    assert [cell.recipe.preset for cell in cells] == presets.split()
    assert all("corpus=litbank" in cell.recipe.stand_in for cell in cells)
    assert "encoder=sentence-transformers" in cells[3].recipe.stand_in
    assert {c.recipe.stand_in for c in plan_cells(SCORES, [], "litbank", {}, True)} == {
        "corpus=litbank"
    }


@pytest.mark.parametrize(
    ("corpus", "workers", "stand_in"),
    [
        ("ontonotes", 1, ""),
        ("ontonotes", 4, "workers=4"),
        ("ace", 1, "split=drawn"),
        ("kbp", 1, "split=drawn"),
    ],
)
def test_a_drawn_split_and_several_workers_are_stand_ins(
    corpus, workers, stand_in, tmp_path, monkeypatch
):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    getattr(ldc_trees, f"write_{corpus}")(tmp_path / corpus)
    for name in ("glove.840B.300d.txt", "glove_50_300_2.txt"):
        (tmp_path / "vectors").mkdir(exist_ok=True)
        (tmp_path / "vectors" / name).write_text("the 0.1 0.2\n")
    cells = plan_cells(SCORES, [f"glove-{corpus}"], None, {}, False)
    (study,) = plan_studies(SCORES, cells, 1, workers)
    assert study.recipe(study.trials[0]).stand_in == stand_in  # what its run is tagged with
    shown = reproduce_settings(cells, tmp_path)
    assert shown.sheet.rows[0][1] == "glove" + "*" * bool(stand_in)
    assert shown.json["cells"][0]["stand_in"] == (stand_in or None)


def test_a_table_with_nothing_to_run_says_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    done = reproduce(
        LAYOUTS["table9"], plan_cells(SCORES, [], None, {}, False), 1, 1, LaunchOptions(tmp_path)
    )
    assert not done.complete
    assert ["LDC2006T06" in note for note in done.sheet.notes[1:]] == [True, False, False]


@pytest.mark.parametrize(
    ("table", "flag"), [("table2", "--out"), ("table3", "--storage"), ("gap-table3", "--out")]
)
def test_no_table_writes_into_its_corpus(table, flag, tmp_path):
    arguments = ["reproduce", table, f"--corpus={tmp_path}", f"{flag}={tmp_path / 'runs'}"]
    with pytest.raises(InputError, match="would be read as part of"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert not list(tmp_path.iterdir())


def test_text_stays_text_in_every_format():
    sheet = Sheet("t", ["a", "b"], [["=cmd|<b>_x", r"5% & \input{y}"]], labels=1)
    assert r"| =cmd\|\<b\>\_x | 5% \& \\input{y} |" in sheet.markdown
    assert list(csv.reader(io.StringIO(sheet.csv)))[1][0] == "'=cmd|<b>_x"
    assert r"\_x & 5\% \& \textbackslash{}input\{y\} \\" in sheet.latex


def test_table_4_agrees_with_what_the_paper_says_of_it():
    def gains(oracle, corpus, systems=published.SYSTEMS[1:]):
        with_it = [published.with_oracles(s, corpus)[f"{oracle}/conll"] for s in systems]
        without = [published.scores(s, corpus)["conll"] for s in systems]
        return [round(100 * (a - b), 1) for a, b in zip(with_it, without, strict=True)]

    assert [gains("gold-mentions", c)[-1] for c in ("ace", "ontonotes")] == [8.4, 12.3]
    for oracle, corpus, stated in [
        ("anaphoricity", "ace", (3.5, 4.3)),
        ("anaphoricity", "kbp", (3.9, 5)),
        ("entity-types", "ace", (1.5, 1.7)),
        ("entity-types", "ontonotes", (1.8, 3.7)),
    ]:
        assert (min(gains(oracle, corpus)), max(gains(oracle, corpus))) == stated


def test_tables_5_and_7_agree_with_what_the_paper_says_of_them():
    both = [(system, corpus) for system in published.ANALYSED for corpus in published.CORPORA]
    pleonastic = [published.classes(*cell)["PRO-na/resolution_accuracy"] for cell in both]
    assert (min(pleonastic), max(pleonastic)) == (0.659, 0.776)
    for cell in both:
        sizes = [published.classes(*cell)[f"{name}/size"] for name in CLASSES]
        assert sum(sizes) == pytest.approx(1, abs=0.002)
        scores = {kind: published.perturbed(*cell)[f"{kind}/conll"] for kind in KINDS}
        assert min(scores, key=scores.get) in ("nam-unseen", "nom-unseen")


def test_table_7_repeats_what_is_random_unless_told_how_often(tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    for seeds, expected in [(None, [1, 3, 1, 3, 3, 1, 3, 1, 3]), (2, [2] * 9)]:
        (cell,) = plan_cells(LAYOUTS["table7"], ["elmo-ace"], seeds=seeds)
        assert [variant.seeds for variant in cell.variants.values()] == expected
    with pytest.raises(InputError, match="varies perturb itself"):
        plan_cells(LAYOUTS["table7"], ["elmo-ace"], None, {"perturb": "verb-seen"})


def test_every_variant_that_lacks_a_score_is_named_with_its_cause():
    (cell,) = plan_cells(SCORES, ["elmo-ace"], None, {}, False)
    failures = {"nam-unseen": "full", "nom-unseen": "no noun", "verb-seen": "full"}
    for kind, failure in failures.items():
        cell.vary("perturb", kind)
        cell.variants[kind].trials = [Trial(1, {}, failure=failure)]
    assert cell.problem == "nam-unseen, verb-seen: full; nom-unseen: no noun"
    cell.trials = [Trial(1, {}, failure="full")]
    assert cell.problem == "full; nom-unseen: no noun"


@pytest.fixture(scope="module")
def tables(shared_ray, tmp_path_factory):
    """Every table that trains, in turn: the output folder, the finished commands, their JSON."""
    out = tmp_path_factory.mktemp("tables")
    for file in ldc_trees.write_ace(out / "ace").rglob("DEMO_20030001*"):
        file.write_text(file.read_text().replace(" well", " fast"))  # a second adverb, to swap
    flags = [*lstm.flags("glove", out), "--set=epochs=1", "--max-concurrent=1", f"--out={out}"]
    glove = ["reproduce", *flags, "--only=glove-ace"]
    several = [*glove, *ranker.flags(out), "--set=epochs=1", "--only=stanford-ace"]
    lacking = [*several, "--only=glove", "--only=elmo-ace"]
    glove += ["--set=dropout=0", "--set=ffnn_size=16"]  # as the ranker's flags do
    commands = {9: lacking, 4: several, 5: several, 7: [*glove, "--seeds=1"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COREFGRID_DATA", str(out))
        done = {3: call(*lacking, "table3")}
        done |= {n: call(*command, f"table{n}", "--json") for n, command in commands.items()}
    return out, done, {n: printed(done[n]) for n in commands}


def test_cells_run_where_they_can_and_no_table_trains_one_again(tables):
    out, done, results = tables
    cells = {(cell["system"], cell["corpus"]): cell for cell in results[9]["cells"]}
    assert "_options.json" in cells["elmo", "ace"]["problem"]
    assert "Linguistic Data Consortium" in cells["glove", "kbp"]["problem"]
    trainings = 2 + 2 + 9  # plain, on gold mentions, perturbed
    assert sum(each.stderr.count("  epoch ") for each in done.values()) == trainings
    logged, parent = runs(out), results[9]["run"]
    assert [each.info.status for each in logged.values()] == ["FINISHED"] * (trainings + 1)
    for system in ("stanford", "glove"):
        (repeat,) = cells[system, "ace"]["runs"]
        conll = logged[repeat["run"]].data.metrics["test/conll"]
        assert logged[parent].data.metrics[f"test/{system}-ace/conll"] == conll
        tags = logged[repeat["run"]].data.tags
        assert tags["stand_in"] == cells[system, "ace"]["stand_in"]
        assert tags["stand_in"].endswith("split=drawn")
        assert (tags["device"], "en_core_web_sm" in tags) == ("cpu", system == "stanford")
        row = ["ace", f"{system}*", "ours", f"{100 * conll:.1f}"]
        starts = [line.split()[:4] for line in done[3].stdout.splitlines()]
        assert starts[starts.index(row) + 1] == ["ace", system, "paper", TABLE_3[system][:4]]
    folders = store(out).list_artifacts(parent)
    kept = {
        a.path.split("/")[1] for f in folders for a in store(out).list_artifacts(parent, f.path)
    }
    suffixes = ("md", "csv", "tex", "json")
    assert kept == {f"table{n}.{suffix}" for n in (3, 4, 5, 7, 9) for suffix in suffixes}


def test_table_4_has_what_evaluate_gives_with_each_oracle(tables):
    out, _, results = tables
    for cell in results[4]["cells"]:
        plain, gold = (runs(out)[each["run"]] for each in cell["runs"])
        assert (plain.data.params["oracle"], gold.data.params["oracle"]) == (
            "none",
            "gold-mentions",
        )
        assert cell["test"]["gold-mentions/mentions_f1"]["mean"] == 1
        for oracle in ("anaphoricity", "entity-types"):
            flags = f"--oracle={oracle}", f"--out={out}", "--json"
            conll = printed(call("evaluate", plain.info.run_id, out / "ace", *flags))["conll"]
            assert cell["test"][f"{oracle}/conll"]["mean"] == pytest.approx(conll)
            assert plain.data.metrics[f"test/{oracle}/conll"] == pytest.approx(conll)
        assert cell["test"]["anaphoricity/conll"] != cell["test"]["conll"]


def test_table_5_accounts_for_the_mentions_that_the_scorer_counts(tables):
    out, _, results = tables
    for cell in results[5]["cells"]:
        figures = {name: figure["mean"] for name, figure in cell["test"].items()}
        sizes = {name: figures[f"{name}/size"] for name in CLASSES}
        found = sum(size * figures[f"{c}/mention_recall"] for c, size in sizes.items() if size)
        assert found == pytest.approx(figures["mentions_recall"])
        assert sizes["NAM-e"] == pytest.approx(1 / 10)  # of each document's ten, the second Cairo
        assert cell["published_system"] == "elmo"
        logged = runs(out)[results[5]["run"]].data.metrics
        assert logged[f"test/{cell['system']}-ace/NAM-e/size"] == sizes["NAM-e"]


def test_table_7_changes_what_is_trained_on_and_not_what_is_scored(tables):
    out, _, results = tables
    (cell,) = results[7]["cells"]
    logged = {each["variant"]: runs(out)[each["run"]] for each in cell["runs"]}
    assert list(logged) == [None, *KINDS]
    assert len({each.data.metrics["train/loss"] for each in logged.values()}) >= 8
    assert all(0 < cell["test"][f"{kind}/words_changed"]["mean"] < 0.3 for kind in KINDS)

    def words(variant, split):
        path = store(out).download_artifacts(logged[variant].info.run_id, "predictions")
        return [document.words for document in read_documents(Path(path, f"{split}.conll"))]

    for split in ("dev", "test"):
        assert words("nam-unseen", split) == words(None, split)
