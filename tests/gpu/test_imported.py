"""Other tools' models on a GPU: a real one if there is one, and otherwise the pretend one."""

import math

from tests.jobs.importers.samples import DATA, expected, predicted, started
from tests.jobs.trials.resuming import losses, trained


def test_a_model_predicts_as_on_a_cpu_and_trains(gpu, tmp_path):
    name = "lingmess"  # it runs all of f-coref's code too
    assert predicted(DATA / name, DATA / name / "expected.jsonl", tmp_path) == expected(name)
    epochs = losses(trained(started(DATA / name, "stories", epochs=2), tmp_path / "out"))
    assert len(epochs) == 2 and all(0 < loss < math.inf for loss in epochs.values())
