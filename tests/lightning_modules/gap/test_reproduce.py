# ruff: noqa: F811
import json
import runpy
import shutil
import statistics
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from datamodules.errors import InputError
from jobs.presets import PRESETS
from jobs.reproduce.layouts import LAYOUTS
from jobs.reproduce.run import plan_cells, plan_studies
from jobs.scoring.gap import read_pair
from jobs.sweep.grid import Grid
from jobs.tracking.run import client, store_uri
from lightning_modules.metrics.gap import score_gap
from tests.commands import call
from tests.hub import FIRST, NAME, SECOND, publish  # noqa: F401
from tests.jobs.trials.made_up import leading

SCRIPTS = sorted((Path(__file__).parents[3] / "tune").glob("gap_*.py"))
TABLE = LAYOUTS["gap-table3"]


def test_a_table_runs_is_logged_and_resumes(
    shared_ray, gap_folder, tiny_bert, spacy_model, tmp_path
):
    def reproduce(*more):
        arguments = [
            "reproduce",
            "gap-table3",
            "--only=gap-parallelism",
            "--only=gap-weighted-bert",
            "--max-concurrent=1",
        ]
        arguments += [f"--corpus={gap_folder}", f"--out={tmp_path}", f"--set=encoder={tiny_bert}"]
        return call(*arguments, *more).stdout

    first = json.loads(reproduce("--set=epochs=1", "--seeds=2", "--json"))
    assert len(first["rows"]["gap-parallelism"]["runs"]) == 1
    row = first["rows"]["gap-weighted-bert"]
    files = tmp_path.glob("gap-table3/files/*/*/predictions/test.csv")
    files = [f for f in files if "gap-mlp" in (f.parents[1] / "model" / "model.json").read_text()]
    losses = [score_gap(*read_pair(gap_folder / "test.tsv", file)).log_loss for file in files]
    assert len(set(losses)) == 2
    assert row["test"]["log_loss"] == pytest.approx(
        {"mean": statistics.mean(losses), "spread": statistics.stdev(losses)}
    )
    assert row["published"]["log_loss"] == 0.55

    store = client(store_uri(tmp_path))
    logged = store.get_run(first["run"]).data.metrics["test/gap-weighted-bert/log_loss"]
    assert logged == pytest.approx(statistics.mean(losses))
    child = row["runs"][0]["run"]
    assert store.get_run(child).data.tags["mlflow.parentRunId"] == first["run"]
    page = Path(store.download_artifacts(first["run"], "report/analysis.html")).read_text()
    assert all(part in page for part in ("Figure 3", "Figure 4", "Table 6", "stand-in"))

    def models():
        return {p: p.stat().st_mtime_ns for p in tmp_path.glob("gap-table3/files/*/*/model")}

    before, printed = models(), reproduce("--set=epochs=1", "--seeds=2")
    assert "gap-weighted-bert is a stand-in" in printed
    assert f"{statistics.mean(losses):.3f}" in printed
    assert models() == before
    assert len(before) == 3


def test_the_table_holds_every_gap_preset():
    rows = [cell.system for cell in plan_cells(TABLE)]
    assert rows == [name for name in PRESETS if name.startswith("gap-")]


@pytest.mark.parametrize(
    ("only", "changes", "hint"),
    [(["gap-randon"], {}, "'gap-random'"), ([], {"hiden_size": 3}, "'hidden_size'")],
)
def test_a_misspelling_is_refused_before_any_run(only, changes, hint):
    with pytest.raises(InputError, match=f"did you mean {hint}"):
        plan_cells(TABLE, only, None, changes)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_sweeps_grid_is_valid_and_holds_its_preset(script, monkeypatch):
    calls = []
    monkeypatch.setattr("jobs.sweep.main", lambda *arguments: calls.append(arguments))
    runpy.run_path(str(script), run_name="__main__")
    ((preset, axes),) = calls
    assert preset == script.stem.replace("_", "-")
    grid = Grid.build(PRESETS[preset], axes)
    assert all(grid.base.flat()[key] in values for key, values in grid.axes.items())


def trial_of(out, corpus, **changes):
    cells = plan_cells(TABLE, ["gap-weighted-bert"], str(corpus), {"epochs": 1} | changes)
    with leading(plan_studies(TABLE, cells, 1, 1)[0], out):
        return cells[0].trials[0]


def test_a_row_is_known_by_its_encoders_files_and_not_their_place(gap_folder, tiny_bert, tmp_path):
    encoder = shutil.copytree(tiny_bert, tmp_path / "encoder")
    first = trial_of(tmp_path, gap_folder, encoder=encoder).key
    weights = load_file(encoder / "model.safetensors")
    save_file({name: -w for name, w in weights.items()}, encoder / "model.safetensors")
    assert trial_of(tmp_path, gap_folder, encoder=encoder).key != first
    assert trial_of(tmp_path, gap_folder, encoder=tiny_bert).key == first
    assert trial_of(tmp_path, gap_folder, encoder=tiny_bert, epochs=2).key != first


def test_a_row_of_the_first_release_is_kept_until_its_encoder_has_a_new_commit(
    gap_folder, tiny_bert, tmp_path, publish
):
    """ec5abd3 wrote the row, of which only the JSON files are stored."""
    shutil.copytree(Path(__file__).with_name("finished_row"), tmp_path / "gap-table3")
    (path,) = tmp_path.glob("gap-table3/*/*/finished.json")
    record = json.loads(path.read_text())
    publish(tiny_bert, FIRST)
    then = {"encoder": NAME, "encode_markers": True, "precision": 32}  # the changelog's step
    assert not trial_of(tmp_path, gap_folder, **then, dropout=0.1).test
    publish(tiny_bert, SECOND)
    assert not trial_of(tmp_path, gap_folder, **then).test
    publish(tiny_bert, FIRST)
    kept = trial_of(tmp_path, gap_folder, **then)
    assert (kept.succeeded, kept.test) == (True, record["test"])
    assert (tmp_path / "gap-table3" / "files" / kept.key / kept.files / "model/model.json").exists()
