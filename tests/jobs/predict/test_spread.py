"""Prediction on Ray's workers, some of which are killed."""

import json
import os
import shutil
import signal
from pathlib import Path
from unittest.mock import Mock

import pytest
import ray

from datamodules.document import Document
from datamodules.errors import InputError
from datamodules.language.passage import Passage
from jobs.runners import predictor
from jobs.runners.predict_workers import _distribute_batches
from tests.commands import call
from tests.jobs.predict.samples import OFFSETS, STORED, TEXTS, offsets, write_texts

pytestmark = pytest.mark.usefixtures("shared_ray")


def test_workers_write_what_one_process_writes(tmp_path):
    model = shutil.copytree(STORED, tmp_path / "sent-to-workers")
    padded = [text + " " * predictor.BATCH_CHARACTERS for text in TEXTS]
    source, target = write_texts(tmp_path / "in.jsonl", ["", *padded]), tmp_path / "out.jsonl"
    call("predict", model, source, "-o", target, "--workers", 2)
    found = map(json.loads, target.read_text().splitlines())
    assert list(map(offsets, found)) == [[], *OFFSETS]
    copies = Path(os.environ["COREFGRID_CACHE"]).glob("parcels/*/sent-to-workers/model.json")
    assert len(list(copies)) == 1


@pytest.fixture
def distribute():
    """Sends the texts a to d to actors that put them in capitals.

    An actor first calls `fate` with its texts. Only the first `places` actors ever get a node.
    """
    actors, kill = [], ray.kill

    @ray.remote(num_cpus=0)
    class Worker:
        def __init__(self, fate):
            self.fate = fate

        def resolve(self, batch):
            self.fate(texts := [passage.text for passage in batch])
            return [text.upper() for text in texts]

    def run(fate, workers, places=100):
        def start():
            needs = {} if len(actors) < places else {"a-node-that-never-comes": 1}
            actors.append(Worker.options(resources=needs).remote(fate))
            return actors[-1]

        batches = ([Passage(text, Document(text, ()))] for text in "abcd")
        return sorted(
            (b[0].text, *results) for b, results in _distribute_batches(batches, start, workers)
        )

    yield run
    for actor in actors:
        kill(actor)


@pytest.mark.parametrize("last_words", ["a", "b", "d"])
def test_a_killed_workers_batch_goes_to_another_though_its_node_never_returns(
    last_words, distribute, tmp_path, monkeypatch
):
    def fate(texts):
        if texts == [last_words] and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    monkeypatch.setattr(ray, "kill", Mock(wraps=ray.kill))
    assert distribute(fate, workers=3, places=2) == list(zip("abcd", "ABCD", strict=True))
    assert (tmp_path / "died").exists()
    assert ray.kill.call_count == 1  # it might only have been unreachable


@pytest.mark.parametrize(
    ("deadly", "work"), [(["c"], "resolving .*'c_0'"), ([], "loading the model")]
)
def test_work_that_kills_every_worker_ends_in_a_message(deadly, work, distribute):
    def fate(texts):
        if texts == deadly:
            os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(InputError, match=f"4 workers died while {work}.*Ray says: The actor died"):
        distribute(fate, workers=1)


def test_a_workers_bad_input_is_its_own_message(distribute):
    def fate(texts):
        raise InputError("the model is damaged")

    with pytest.raises(InputError, match=r"^the model is damaged"):
        distribute(fate, workers=1)
