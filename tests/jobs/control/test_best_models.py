"""An ensemble of a sweep's best trials."""

import json

from tests.commands import call


def test_an_ensemble_takes_a_sweeps_trials_best_first(swept, tmp_path):
    folder, _, _ = swept
    call("ensemble", folder / "out", "--best", 2, "--out", tmp_path / "two")
    cards = [json.loads((tmp_path / f"two/members/{at}/model.json").read_bytes()) for at in (0, 1)]
    assert [card["settings"]["task_lr"] for card in cards] == [1e-2, 1e-6]
    done = call("ensemble", folder / "out", "--out", tmp_path / "three", status=2)
    assert "holds 2 finished model(s), and --best is 3" in done.stderr
