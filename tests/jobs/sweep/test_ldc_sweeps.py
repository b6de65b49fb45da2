"""The papers' scripts, on invented corpora in the LDC's layouts. ALL_SWEEPS=1 runs all twelve."""

import os

import pytest

from tests import ldc_trees, tiny
from tests.commands import call_sweep, runs
from tests.lightning_modules.lstm import tiny as lstm
from tests.lightning_modules.ranker import tiny as ranker

CORPORA = ("ace", "ontonotes", "kbp")
SOME = ("stanford_ace", "glove_ontonotes", "elmo_kbp", "spanbert_kbp")


@pytest.mark.slow
def test_each_script_runs_on_its_corpus_as_the_ldc_ships_it(
    shared_ray, tiny_encoder, tmp_path, monkeypatch
):
    for corpus in CORPORA:
        getattr(ldc_trees, f"write_{corpus}")(tmp_path / corpus)
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    flags = {
        "stanford": ranker.flags(tmp_path),
        "glove": lstm.flags("glove", tmp_path),
        "elmo": lstm.flags("elmo", tmp_path),
        "spanbert": tiny.flags(tiny_encoder, epochs=1),
    }
    every = [f"{system}_{corpus}" for system in flags for corpus in CORPORA]
    scripts = every if os.environ.get("ALL_SWEEPS") else SOME
    common = ["--table2", f"--out={tmp_path / 'out'}"]
    for name in scripts:
        done = call_sweep(name, *common, *flags[name.partition("_")[0]])
        assert f"ui --out {tmp_path / 'out'}" in done.stdout.splitlines()[-1]

    logged = runs(tmp_path / "out").values()
    presets = [name.replace("spanbert", "spanbert-base").replace("_", "-") for name in scripts]
    assert sorted(each.data.params["preset"] for each in logged) == sorted(presets * 2)
    for each in logged:
        assert each.info.status == "FINISHED"
        assert each.data.params["preset"].endswith(each.data.params["corpus"])
        assert "test/conll" in each.data.metrics
