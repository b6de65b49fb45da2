import json
import runpy
import sys

import pytest

from datamodules.errors import InputError
from jobs.presets import find_preset
from tests.commands import ROOT
from tests.lightning_modules.lstm import tiny

# Lu and Ng (2020), Table 2 and section 2.
KEYS = (
    "max_span_width",
    "max_top_antecedents",
    "max_training_sentences",
    "top_span_ratio",
    "task_lr",
)
TABLE_2 = {
    "ace": (30, 50, 50, 0.4, 0.001),
    "ontonotes": (30, 50, 50, 0.4, 0.001),
    "kbp": (20, 50, 50, 0.35, 0.001),
}
RANGES = (
    [10, 20, 30],
    [35, 40, 45, 50],
    [25, 50, 75, 100],
    [0.3, 0.35, 0.4, 0.45, 0.5],
    [5e-4, 1e-3, 2e-3],
)


@pytest.mark.parametrize("corpus", TABLE_2)
@pytest.mark.parametrize("system", ["glove", "elmo"])
def test_preset_and_script_are_the_papers(system, corpus, monkeypatch, capsys):
    recipe = find_preset(f"{system}-{corpus}")
    assert tuple(recipe.flat()[key] for key in KEYS) == TABLE_2[corpus]
    assert (recipe.system.name, recipe.corpus, recipe.stand_in) == (system, corpus, "")

    # A script's own wrapper would take over this process's logging and signals.
    monkeypatch.setattr("jobs.sweep.command.run_command", lambda command: command())

    def dry_run(*flags):
        monkeypatch.setattr(sys, "argv", ["script", "--dry-run", *flags])
        with pytest.raises(SystemExit, match=r"^0$"):
            runpy.run_path(str(ROOT / "tune" / f"{system}_{corpus}.py"), run_name="__main__")
        return capsys.readouterr().out

    grid = dict(zip(KEYS, RANGES, strict=True))
    assert json.loads(dry_run("--json")) == {"trials": 720, "epochs": 720 * 150, "grid": grid}
    assert dry_run("--table2").startswith(f"1 trial of {system}-{corpus} on {corpus}")


def test_the_laptop_preset_names_every_departure():
    paper, laptop = find_preset("glove-ontonotes").flat(), find_preset("glove-litbank")
    departures = {key: value for key, value in laptop.flat().items() if value != paper[key]}
    assert laptop.stand_ins == departures
    assert "context_vectors=google-bert/bert-base-cased" in laptop.stand_in


def test_each_missing_file_is_named_with_its_source_until_all_are_there(tmp_path, monkeypatch):
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    monkeypatch.setenv("COREFGRID_CACHE", str(tmp_path / "cache"))
    recipe, files = find_preset("elmo-kbp"), tiny.settings("elmo", tmp_path / "vectors")
    sources = {
        "context_vectors": "glove.840B.300d.zip",
        "head_vectors": "kentonl/e2e-coref",
        "elmo_options": "https://.*options.json",
        "elmo_weights": "https://.*weights.hdf5",
    }
    for key, source in sources.items():
        with pytest.raises(InputError, match=f"{source}.*--set {key}=") as caught:
            recipe.system.resolver_class.check(recipe.settings)
        assert caught.value.path == tmp_path / "vectors" / recipe.flat()[key]
        files[key].rename(caught.value.path)
    recipe.system.resolver_class.check(recipe.settings)
    assert not (tmp_path / "cache").exists()
