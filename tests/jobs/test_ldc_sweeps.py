import pytest

from tests import ldc_trees
from tests.commands import runs, sweep
from tests.tiny import flags


@pytest.mark.parametrize("corpus", ["ace", "ontonotes", "kbp"])
def test_each_script_runs_on_its_corpus_as_the_ldc_ships_it(
    corpus, tiny_encoder, tmp_path, monkeypatch
):
    getattr(ldc_trees, f"write_{corpus}")(tmp_path / corpus)
    monkeypatch.setenv("COREFGRID_DATA", str(tmp_path))
    arguments = ["--table2", "--out", tmp_path / "out", *flags(tiny_encoder, epochs=1)]
    done = sweep(f"spanbert_{corpus}", *arguments)
    assert f"ui --out {tmp_path / 'out'}" in done.stdout.splitlines()[-1]
    for run in runs(tmp_path / "out").values():
        assert (run.info.status, run.data.params["corpus"]) == ("FINISHED", corpus)
        assert "test/conll" in run.data.metrics
