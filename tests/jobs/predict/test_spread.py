"""Workers that die, on a stand-in for Ray. `test_command` has real ones that do not."""

import sys
from types import SimpleNamespace

import pytest

from datamodules.document import Document
from datamodules.errors import InputError
from datamodules.language.passage import Passage
from jobs.runners.predict_workers import _dealt


class RayError(Exception):
    pass


class RayTaskError(RayError):
    def __init__(self, cause):
        self.cause = cause


class Cluster:
    """Only the first `places` workers ever get a node. `fate` gives a task's error, if any."""

    exceptions = SimpleNamespace(RayError=RayError, RayTaskError=RayTaskError)

    def __init__(self, places, fate):
        self.places, self.fate, self.started, self.killed = places, fate, 0, []

    def start(self):
        number, self.started = self.started, self.started + 1

        def remote(batch):
            return number, tuple(passage.text for passage in batch)

        return SimpleNamespace(number=number, resolve=SimpleNamespace(remote=remote))

    def wait(self, tasks):
        running = [task for task in tasks if task[0] < self.places]
        assert running, "it would wait for ever"
        return running[:1], []

    def get(self, task):
        if error := self.fate(*task):
            raise error
        return [text.upper() for text in task[1]]

    def kill(self, actor):
        self.killed.append(actor.number)


def run(cluster, workers, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", cluster)
    batches = ([Passage(text, Document(text, ()))] for text in "abcd")
    return sorted((b[0].text, *results) for b, results in _dealt(batches, cluster.start, workers))


@pytest.mark.parametrize("last_words", ["a", "b", "d"])
def test_the_batch_of_a_node_that_never_returns_goes_to_another(last_words, monkeypatch):
    def fate(worker, texts):
        return RayError() if texts == (last_words,) and not cluster.killed else None

    cluster = Cluster(2, fate)
    assert run(cluster, 3, monkeypatch) == list(zip("abcd", "ABCD", strict=True))
    assert len(cluster.killed) == 1


@pytest.mark.parametrize(
    ("deadly", "error", "message"),
    [
        (("c",), RayError("no memory"), "4 workers died while resolving .*'c_0'.*no memory"),
        ((), RayError(), "4 workers died while loading the model"),
        ((), RayTaskError(InputError("the model is damaged")), "^the model is damaged"),
    ],
)
def test_work_that_always_fails_ends_in_a_message(deadly, error, message, monkeypatch):
    cluster = Cluster(100, lambda worker, texts: error if texts == deadly else None)
    with pytest.raises(InputError, match=message):
        run(cluster, 2, monkeypatch)
