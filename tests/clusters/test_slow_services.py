"""One machine, with a slow MinIO behind a relay on loopback, and the manual's MLflow server."""

import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from datamodules.errors import InputError
from jobs.cluster import storage
from jobs.cluster.storage import Storage
from jobs.trials.lease import Lease
from tests.clusters.machines import HOME, TRACKING_HOST, network
from tests.clusters.services import BUCKET, HOST, MLFLOW, S3, Relay, services
from tests.commands import ROOT

pytestmark = pytest.mark.skipif(
    os.environ.get("CLUSTER_TESTS") != "1", reason="`make cluster-test` runs it, as root"
)

LOOPBACK = ("127.0.0.1", 0)
SLOW_AGENT = """
import pathlib, sys, time

if any(word.endswith("dashboard/agent.py") for word in sys.orig_argv):
    if not (once := pathlib.Path(__file__).with_name("delayed")).exists():
        once.touch()
        time.sleep(35)
"""
AFTER_A_SLOW_START = """
import psutil, ray
from jobs.cluster.connection import connected

with connected():
    names = [p.name() for p in psutil.Process().children() if p.status() != "zombie"]
    print(ray.get(ray.remote(lambda: "answered").remote()), names.count("gcs_server"))
"""


def delay_reads(request):
    time.sleep(request.startswith("GET "))


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    with network(tmp_path_factory.mktemp("machines")) as machines:
        yield machines["laptop"]


@pytest.fixture(scope="module")
def running(laptop):
    with services(laptop) as running:
        yield running


@pytest.fixture
def through(running, monkeypatch):
    """The bucket, behind a relay that first hands each request to a function."""

    @contextmanager
    def bucket(before):
        with Relay(LOOPBACK, before) as relay:
            for name, value in (running.variables(S3) | {"AWS_ENDPOINT_URL": relay.url}).items():
                monkeypatch.setenv(name, value)
            storage._file_system.cache_clear()
            yield Storage.at(f"s3://{BUCKET}")
        storage._file_system.cache_clear()

    return bucket


@pytest.mark.parametrize("later", [{"a": "much longer than it was"}, {}, None])
def test_a_file_that_changes_between_its_size_and_its_bytes_is_read_whole(running, through, later):
    s3, place = running.s3(), {"Bucket": BUCKET, "Key": "changing.json"}
    s3.put_object(**place, Body=b'{"a": "short"}')

    def change(request):
        if request.startswith("GET ") and later is None:
            s3.delete_object(**place)
        elif request.startswith("GET "):
            s3.put_object(**place, Body=json.dumps(later).encode())

    with through(change) as bucket:
        assert (bucket / "changing.json").read() == later


def test_a_damaged_file_is_still_refused(running, through):
    running.s3().put_object(Bucket=BUCKET, Key="damaged.json", Body=b"{\n,")
    with through(id) as bucket, pytest.raises(InputError, match=r"damaged\.json:2: not valid JSON"):
        (bucket / "damaged.json").read()


def test_a_write_is_one_request(running, through):
    requests = []
    with through(requests.append) as bucket:
        (bucket / "deep" / "one.json").write([1])
    assert requests == [f"PUT /{BUCKET}/deep/one.json HTTP/1.1"]
    assert running.s3().get_object(Bucket=BUCKET, Key="deep/one.json")["Body"].read() == b"[1]"


def test_of_two_that_ask_for_a_lease_within_one_slow_write_one_gets_it(through):
    def ask(file, wait):
        time.sleep(wait)
        with suppress(InputError), Lease(file).held():
            holders.append(wait)
            time.sleep(4)

    def delay_writes(request):
        time.sleep(request.startswith("PUT "))

    holders = []
    with through(delay_writes) as bucket, ThreadPoolExecutor() as pool:
        list(pool.map(partial(ask, bucket / "lease.json"), (0, 0.7)))
    assert len(holders) == 1


def test_a_sweep_on_litbank_runs_to_its_end(laptop, running, public_data, tiny_encoder):
    from mlflow import MlflowClient

    data = public_data("litbank").parent.resolve()
    key, secret, *_ = running.variables().values()
    (laptop.home / ".aws").mkdir()
    keys = f"[default]\naws_access_key_id = {key}\naws_secret_access_key = {secret}\n"
    (laptop.home / ".aws" / "credentials").write_text(keys)
    small = {"encoder": tiny_encoder, "epochs": 1, "ffnn_size": 8, "max_training_segments": 1}
    command = ["python", ROOT / "tune" / "spanbert_kbp.py", "--corpus", "litbank", "--table2"]
    command += ["--grid=encoder_lr=1e-5,2e-5", "--grid=task_lr=1e-3,1e-2", "--json"]
    command += [f"--set={name}={value}" for name, value in small.items()]
    with Relay(LOOPBACK, delay_reads) as relay:
        variables = {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": relay.url,
            "COREFGRID_DATA": data,
            "HF_HUB_OFFLINE": 1,
            "MLFLOW_TRACKING_URI": f"http://{TRACKING_HOST}:{MLFLOW}",
            "PYTHONPATH": ROOT,
        }
        settings = [f"{name}={value}" for name, value in variables.items()]
        printed = laptop.run("env", *settings, *command, f"--storage=s3://{BUCKET}/slow")

    assert not re.search("warning|crashed|Traceback", printed), printed
    result = json.loads(printed.splitlines()[-1])
    mlflow = MlflowClient(variables["MLFLOW_TRACKING_URI"])
    parent = mlflow.get_run(result["run"])
    logged = mlflow.search_runs([parent.info.experiment_id])
    assert [run.info.status for run in logged] == ["FINISHED"] * 5
    assert parent.data.metrics["test/conll"] == result["test"]["conll"]
    model = mlflow.get_run(result["run"]).data.tags["winner_model"].removeprefix("models:/")
    assert "MLmodel" in [file.path for file in mlflow.list_logged_model_artifacts(model)]
    assert len([key for key in running.objects("slow/") if key.endswith(".safetensors")]) == 4
    own = {HOST, TRACKING_HOST, "laptop", "localhost", "127.0.0.1", "::1", "0.0.0.0"}
    assert TRACKING_HOST in laptop.contacts() <= own  # and so no cloud's metadata address


def test_a_ray_that_is_too_slow_to_start_is_started_again(laptop):
    (laptop.home / "slow").mkdir()
    (laptop.home / "slow" / "sitecustomize.py").write_text(SLOW_AGENT)
    path = f"PYTHONPATH={HOME}/slow:{ROOT}"
    printed = laptop.run("env", path, "python", "-c", AFTER_A_SLOW_START)
    assert "Ray took too long to start" in printed
    assert printed.splitlines()[-1] == "answered 1"
