from dataclasses import replace

from datamodules.document import Mention
from jobs.cluster import capacity
from jobs.trials.launch import Launch
from tests.jobs.trials.made_up import leading, make_sweep, train
from tests.tiny import STORIES


def test_a_model_is_measured_again_only_when_the_test_splits_labels_change(
    shared_ray, tmp_path, monkeypatch
):
    calls = tmp_path / "calls.txt"

    def measure(files, corpus, name):
        with calls.open("a") as file:
            print(corpus.split("test")[0].chains[0][0].entity_type, file=file)
        return {"call": len(calls.read_text().split())}

    sweep, found = make_sweep(), []
    trial, plain = sweep.trials[0], sweep.corpus(sweep.trials[0])
    with leading(sweep, tmp_path) as progress:
        train(progress, trial, 0.5)
        for kind in ("PER", "PER", "ORG"):
            test = [replace(STORIES[0], chains=((Mention(0, 0, kind),),))]
            corpus = replace(plain, splits={**plain.splits, "test": test})
            monkeypatch.setattr(sweep, "corpus", lambda _, corpus=corpus: corpus)
            found += Launch(progress, capacity.share(1)).measure(measure, [(trial, "a")])
    assert calls.read_text().split() == ["PER", "ORG"]
    assert found == [{"call": 1}, {"call": 1}, {"call": 2}]
