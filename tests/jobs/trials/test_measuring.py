from jobs.cluster import capacity
from jobs.trials.launch import Launch
from tests.jobs.trials.made_up import leading, make_sweep, train


def test_each_measurement_of_a_model_is_made_once(shared_ray, tmp_path):
    calls = tmp_path / "calls.txt"

    def measure(files, corpus, name):
        with calls.open("a") as file:
            print(name, file=file)
        return {"call": len(calls.read_text().split())}

    sweep, found = make_sweep(), []
    with leading(sweep, tmp_path) as progress:
        train(progress, trial := sweep.trials[0], 0.5)
        for name in "aab":
            found += Launch(progress, lambda: capacity.share(1)).measure(measure, [(trial, name)])
    assert calls.read_text().split() == ["a", "b"]
    assert found == [{"call": 1}, {"call": 1}, {"call": 2}]
