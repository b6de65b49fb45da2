"""The tutorial's own commands, with a tiny encoder under MiniLM's name."""

import os
from pathlib import Path

import pytest
from huggingface_hub import constants

from jobs.presets import find_preset
from tests.commands import ROOT, call, call_sweep, free_port, runs
from tests.docs.pages import command_lines, examples
from tests.hub import FIRST, publish  # noqa: F401


def execute(words):
    program, *arguments = (str(next(Path().glob(word))) if "*" in word else word for word in words)
    if program == "python":
        return call_sweep(Path(arguments[0]).relative_to("tune").stem, *arguments[1:]).stdout
    assert program == "corefgrid"
    if arguments[0] == "ui":
        arguments += ["--port", str(free_port())]
    return call(*arguments).stdout


@pytest.mark.slow
def test_it_ends_with_a_compared_sweep(publish, tiny_encoder, tmp_path, monkeypatch):  # noqa: F811
    publish(tiny_encoder, FIRST, find_preset("small-sample").settings.encoder)
    monkeypatch.setenv("HF_HUB_CACHE", constants.HF_HUB_CACHE)
    # Its workers need that cache, so the sweep starts its own Ray. One worker is enough.
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 1}')
    monkeypatch.chdir(tmp_path)
    # Other tests open the UI in a browser. Here it is enough to know which store it serves.
    served = {}
    monkeypatch.setattr(os, "execve", lambda program, words, variables: served.update(variables))

    for script, output in examples(ROOT / "docs" / "tutorial.md", "sh"):
        printed = "".join(map(execute, command_lines(script)))
        assert output in printed

    out = tmp_path / "runs" / "tutorial"
    assert served["MLFLOW_BACKEND_STORE_URI"] == f"sqlite:///{out}/mlflow.db"
    trials = [each.data for each in runs(out).values() if "mlflow.parentRunId" in each.data.tags]
    assert sorted(float(trial.params["task_lr"]) for trial in trials) == [1e-4, 1e-3]
    winner = max(trials, key=lambda trial: trial.metrics["dev/conll"])
    assert [trial for trial in trials if "test/conll" in trial.metrics] == [winner]
    assert list(out.glob("small-sample-*/report.html"))
    [compared] = (line for line in printed.splitlines() if line.startswith("CoNLL") and "[" in line)
    assert f" {100 * winner.metrics['test/conll']:.2f} [" in compared
