"""Sweeps over two Ray nodes with no folder in common, and what happens when parts of them die.

Each node has one core, so a trial with two workers spans both. Only the head has the corpus and the
encoder, and only S3 has the checkpoints.
"""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest

from tests.clusters.machines import ADDRESSES, HOME, TRACKING_HOST, network, wait_for
from tests.clusters.services import BUCKET, HOST, MLFLOW, kill, services
from tests.commands import ROOT

pytestmark = pytest.mark.skipif(
    os.environ.get("CLUSTER_TESTS") != "1", reason="`make cluster-test` runs it, as root"
)

RAY = f"{ADDRESSES['head']}:6379"
EPOCHS, RATES = 14, "task_lr=1e-2,1e-3"
STORAGE = f"--storage=s3://{BUCKET}/sweeps"


class Cluster:
    def __init__(self, machines, services):
        self.machines, self.services, self.nodes, self.launches = machines, services, {}, 0
        self.variables = services.variables() | {
            "PYTHONPATH": ROOT,
            "RAY_USAGE_STATS_ENABLED": 0,
            "RAY_USAGE_STATS_REPORT_URL": "off",
            "RAY_AUTH_MODE": "disabled",
            "HF_HUB_OFFLINE": 1,
        }

    def start(self, machine, log, *command, **variables):
        settings = [f"{name}={value}" for name, value in (self.variables | variables).items()]
        with log.open("a") as file:
            return self.machines[machine].start(
                "env", *settings, *command, stdout=file, stderr=subprocess.STDOUT
            )

    def start_node(self, name):
        role = ["--head", "--include-dashboard=false"] if name == "head" else [f"--address={RAY}"]
        size = ["--num-cpus=1", "--object-store-memory=200000000"]
        options = [*role, *size, f"--node-ip-address={ADDRESSES[name]}", "--block"]
        log = self.machines[name].folder / f"node-{time.monotonic_ns()}.log"
        self.nodes[name] = self.start(name, log, "ray", "start", *options)
        wait_for(lambda: "Ray runtime started" in log.read_text(), f"Ray on the {name}")

    def launch(self, *arguments, **variables):
        """On the head. `self.log` is then what it prints."""
        self.launches += 1
        self.log = self.machines["head"].folder / f"launch-{self.launches}.log"
        variables = {"MLFLOW_TRACKING_URI": self.services.tracking_uri} | variables
        self.driver = self.start(
            "head", self.log, "python", *arguments, RAY_ADDRESS=RAY, **variables
        )

    def sweep(self, *options, grid=(RATES,), **variables):
        from tests.tiny import flags

        noisy = {"dropout": 0.3, "encoder_dropout": True, "epochs": EPOCHS}
        noisy |= {axis.partition("=")[0]: None for axis in grid}
        settings = [f"--corpus={HOME}/corpus", *flags(HOME / "encoder", **noisy)]
        script = ROOT / "tune" / "spanbert_kbp.py"
        self.launch(
            script,
            "--table2",
            *(f"--grid={axis}" for axis in grid),
            "--json",
            *settings,
            *options,
            **variables,
        )

    def finish(self, status=0):
        assert self.driver.wait(timeout=900) == status, self.log.read_text()
        return self.log.read_text()

    def result(self):
        return json.loads(self.finish().splitlines()[-1])

    def count(self, pattern):
        assert self.driver.poll() is None, self.log.read_text()
        return len(re.findall(pattern, self.log.read_text()))

    def workers(self, node):
        found = []
        for process in psutil.Process(self.nodes[node].pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if "RayTrainWorker" in " ".join(process.cmdline()) else []
        return found


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, tiny_encoder):
    from tests.tiny import STORIES, write_corpus

    with (
        network(tmp_path_factory.mktemp("machines")) as machines,
        services(machines["laptop"]) as running,
    ):
        head = machines["head"].home
        train = [replace(story, part=part) for part in range(8) for story in STORIES]
        write_corpus(head / "corpus", train=train)
        shutil.copytree(tiny_encoder, head / "encoder")
        for name in ("head", "worker"):
            (machines[name].home / "ray_bootstrap_config.yaml").touch()  # or Ray asks for its cloud
            # As Debian has it: the machine's own name is loopback.
            hosts = f"127.0.0.1 localhost\n127.0.1.1 {name}\n{HOST} {TRACKING_HOST}\n"
            (machines[name].folder / "hosts").write_text(hosts)
        cluster = Cluster(machines, running)
        cluster.start_node("head")
        cluster.start_node("worker")
        yield cluster


@pytest.fixture(scope="module")
def mlflow(cluster):
    from mlflow import MlflowClient

    return MlflowClient(f"http://{TRACKING_HOST}:{MLFLOW}")


@pytest.fixture(scope="module")
def undisturbed(cluster):
    cluster.services.gate.shut()
    cluster.sweep(STORAGE, "--workers=2", "--name=calm")
    wait_until(lambda: cluster.count("^") and cluster.services.gate.holding.is_set())
    spread = [len(cluster.workers(node)) for node in cluster.nodes]
    cluster.services.gate.opened.set()
    return cluster.result(), spread


def wait_until(condition):
    deadline = time.monotonic() + 400
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def curves(mlflow, result):
    """Every logged value but the seconds, by trial, with a check on the runs that hold them."""
    parent = mlflow.get_run(result["run"])
    children = mlflow.search_runs(
        [parent.info.experiment_id], f"tags.`mlflow.parentRunId` = '{result['run']}'"
    )
    assert [run.info.status for run in [parent, *children]] == ["FINISHED"] * 3
    values = {}
    for run in children:
        for name in run.data.metrics.keys() - {"train/seconds"}:
            history = mlflow.get_metric_history(run.info.run_id, name)
            history.sort(key=lambda metric: (metric.step, metric.timestamp))
            # The best epoch's scores stand again at the last step, for MLflow's table.
            again = run.data.metrics["dev/best_epoch"] < EPOCHS and re.match("dev/(?!best_)", name)
            if not name.startswith("test/"):
                assert [m.step for m in history] == [*range(1, EPOCHS + 1), *[EPOCHS] * bool(again)]
            values[run.info.run_name, name] = [metric.value for metric in history]
    return values


def test_a_trials_workers_span_two_nodes_that_share_no_folder(cluster, mlflow, undisturbed):
    result, spread = undisturbed
    assert spread == [1, 1]
    losses = [curve for (_, name), curve in curves(mlflow, result).items() if name == "train/loss"]
    assert [curve[-1] < curve[0] for curve in losses] == [True, True]
    assert result["test"]["conll"] > 0.5

    worker = cluster.machines["worker"].home
    assert not (worker / "corpus").exists()
    assert len(list(worker.glob(".cache/corefgrid/parcels/*/encoder/model.safetensors"))) == 1
    stored = cluster.services.objects()
    assert len([key for key in stored if re.match("sweeps/.*-calm-.*/weights", key)]) == 2
    assert not [key for key in stored if "last.ckpt" in key]
    assert [key for key in stored if "/models/m-" in key and key.endswith("/artifacts/MLmodel")]


@pytest.mark.parametrize(
    ("options", "variables", "message"),
    [
        ([STORAGE], {"MLFLOW_TRACKING_URI": ""}, "set MLFLOW_TRACKING_URI to a tracking server"),
        ([], {}, f"the node {ADDRESSES['worker']} cannot read this"),
        ([STORAGE, "--workers=3"], {}, "3 workers need a core each, and there are 2"),
        ([STORAGE], {"AWS_SECRET_ACCESS_KEY": "the-wrong-one"}, "cannot use this storage"),
        ([STORAGE], {"MLFLOW_TRACKING_URI": f"http://a:hunter2@{HOST}:1"}, "use the MLflow store"),
    ],
)
def test_a_set_up_that_cannot_work_is_refused(cluster, options, variables, message):
    cluster.sweep(*options, **variables)
    printed = cluster.finish(status=2)
    assert message in printed
    assert not re.search("Traceback|hunter2|the-wrong-one|Up to| epoch ", printed)


def test_train_resumes_and_evaluates_across_the_nodes_too(cluster):
    from tests.tiny import flags

    common, head = ["--workers=2", "--json"], cluster.machines["head"].home
    settings = [f"--corpus={HOME}/corpus", *flags(HOME / "encoder", dropout=0.3, epochs=6)]
    train = ["-m", "jobs.cli", "train", "small-sample", *settings, *common]
    cluster.launch(*train, "--out=alone")
    trained = cluster.result()
    cluster.launch("-m", "jobs.cli", "evaluate", "alone/model", "corpus", "--split=dev", *common)
    assert cluster.result()["conll"] == pytest.approx(trained["metrics"]["dev/conll"])

    cluster.launch(*train, "--out=killed")
    wait_until(lambda: cluster.count("^") and (head / "killed" / "metrics.json").exists())
    kill(cluster.driver)
    cluster.launch(*train, "--out=killed")
    assert "Resuming after epoch" in cluster.finish()
    whole, resumed = (
        [epoch["train/loss"] for epoch in json.loads((head / out / "metrics.json").read_text())]
        for out in ("alone", "killed")
    )
    assert resumed == whole


def test_nothing_is_lost_when_each_part_is_killed_three_times(cluster, mlflow, undisturbed):
    gate, options = cluster.services.gate, (STORAGE, "--workers=2", "--name=stormy")

    def reach_a_checkpoint():
        wait_until(lambda: cluster.count("^") and gate.holding.is_set())

    def end_an_epoch():
        reach_a_checkpoint()
        before = cluster.count(" epoch ")
        gate.let_one_through()
        wait_until(lambda: cluster.count(" epoch ") > before)

    def recover(blow, sign):
        """`sign` is printed once what was struck has given up, and can upload no more."""
        before = cluster.count(sign)
        blow()
        gate.opened.set()
        wait_until(lambda: cluster.count(sign) > before)
        gate.shut()

    def worker(turn):
        recover(cluster.workers(("head", "worker")[turn % 2])[0].kill, "crashed after")

    def node(turn):
        recover(lambda: kill(cluster.nodes["worker"]), "crashed after")
        cluster.start_node("worker")

    def driver(turn):
        kill(cluster.driver)
        cluster.sweep(*options)
        recover(lambda: None, "Resuming")

    def tracking_server(turn):
        kill(cluster.services.mlflow)
        end_an_epoch()  # training goes on without it
        cluster.services.start_mlflow()
        cluster.services.wait_for_mlflow()

    gate.shut()
    cluster.sweep(*options)
    for turn in range(3):
        for place, strike in enumerate((worker, node, driver, tracking_server)):
            in_checkpoint = bool((turn + place) % 2)
            (reach_a_checkpoint if in_checkpoint else end_an_epoch)()
            print(f"killing: {strike.__name__}, {'in' if in_checkpoint else 'after'} an upload")
            strike(turn)
    gate.opened.set()

    stormy, calm = cluster.result(), undisturbed[0]
    assert curves(mlflow, stormy) == curves(mlflow, calm)
    assert stormy["test"] == calm["test"]
    experiment = mlflow.get_run(calm["run"]).info.experiment_id
    assert len(mlflow.search_runs([experiment], "run_name LIKE '%stormy%'")) == 1
    assert not mlflow.search_runs([experiment], "status = 'RUNNING'")
    stored = cluster.services.objects("sweeps/")
    assert len([k for k in stored if "stormy" in k]) == len([k for k in stored if "calm" in k])


def killed_and_resumed(cluster, line, *options, **more):
    """Kills the driver once it prints `line`. Gives the result, and each launch's epochs."""
    cluster.sweep(STORAGE, *options, **more)
    wait_until(lambda: cluster.count(line))
    kill(cluster.driver)
    logs = [cluster.log]
    cluster.sweep(STORAGE, *options, **more)
    result = cluster.result()
    pattern = r"trial (\d+)  epoch (\d+) "
    found = (re.findall(pattern, log.read_text()) for log in (*logs, cluster.log))
    before, after = ([(int(trial), int(epoch)) for trial, epoch in each] for each in found)
    assert before and after and len(set(before + after)) == len(before + after)
    assert result["trained"] == len({trial for trial, _ in after})
    return result, after


def losses(mlflow, entry):
    history = mlflow.get_metric_history(entry["run"], "train/loss")
    return [metric.value for metric in sorted(history, key=lambda metric: metric.step)]


def test_halving_resumes_after_its_driver_is_killed_and_a_pause_changes_no_score(cluster, mlflow):
    options = "--scheduler=halving", "--name=halved", "--set=epochs=8"
    grid = RATES, "encoder_lr=1e-3,2e-3"
    halved, _ = killed_and_resumed(cluster, r"trial \d  epoch 3 ", *options, grid=grid)
    assert sorted(len(losses(mlflow, entry)) for entry in halved["ranking"]) == [2, 2, 2, 8]
    winner = halved["ranking"][0]
    alone = [f"--set={key}={winner['settings'][key]}" for key in ("encoder_lr", "task_lr")]
    cluster.sweep(STORAGE, "--name=unbroken", "--set=epochs=8", *alone, grid=())
    unbroken = cluster.result()
    assert losses(mlflow, unbroken["ranking"][0]) == losses(mlflow, winner)
    assert (unbroken["ranking"][0]["dev"], unbroken["test"]) == (winner["dev"], halved["test"])


def test_an_optuna_search_resumes_after_its_driver_is_killed(cluster, mlflow):
    options = "--range=weight_decay=1e-4:1e-1:log", "--samples=4", "--set=epochs=3"
    result, after = killed_and_resumed(cluster, "trial 3  epoch 1 ", "--name=optuna", *options)
    points = {entry["trial"]: entry["settings"] for entry in result["ranking"]}
    assert points[1]["weight_decay"] == 0.01 and len({str(point) for point in points.values()}) == 4
    assert [len(losses(mlflow, entry)) for entry in result["ranking"]] == [3] * 4
    assert (3, 1) not in after and result["trained"] < 4
    assert (
        len([key for key in cluster.services.objects() if re.search("optuna.*/records/", key)]) == 4
    )


def test_a_node_that_cannot_load_the_encoder_is_named_and_fails_no_trial(cluster):
    """Only the head has it in its cache, and neither can reach the Hub."""
    head = cluster.machines["head"].home
    cached = head / ".cache" / "huggingface" / "hub" / "models--tests--encoder"
    shutil.copytree(head / "encoder", cached / "snapshots" / ("1" * 40))
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text("1" * 40)
    grid = ["task_lr=" + ",".join(f"{n}e-3" for n in range(1, 9))]
    cluster.sweep(STORAGE, "--name=bad-node", "--set=encoder=tests/encoder", grid=grid)
    result = cluster.result()
    assert (len(result["ranking"]), result["failed"]) == (8, [])
    printed = " ".join(cluster.log.read_text().split())
    assert f"the node {ADDRESSES['worker']} gets no more trials" in printed
    assert printed.count("could not run on the node") == 3


def test_a_sweep_of_the_first_release_goes_on_after_a_kill_in_mid_upgrade(cluster):
    from tests.tiny import flags, write_corpus

    head, s3 = cluster.machines["head"].home, cluster.services.s3()
    stored = shutil.copytree(ROOT / "tests" / "stored" / "sweep-format-1", head / "stored")
    write_corpus(stored / "corpus")
    for path in filter(os.path.isfile, (stored / "state").rglob("*")):
        s3.upload_file(str(path), BUCKET, f"old/{path.relative_to(stored / 'state')}")

    def read(pattern):
        keys = (key for key in cluster.services.objects("old/") if re.search(pattern, key))
        return [json.load(s3.get_object(Bucket=BUCKET, Key=key)["Body"]) for key in keys]

    def launch():
        options = [f"--corpus={HOME}/stored/corpus", f"--storage=s3://{BUCKET}/old", "--table2"]
        options += ["--grid=epochs=2,9999", *flags(HOME / "stored" / "encoder", epochs=None)]
        cluster.launch(ROOT / "tune" / "demo.py", *options)

    gate, reached = cluster.services.gate, max(len(r["history"]) for r in read("/records/"))
    gate.shut("/records/")
    launch()
    wait_until(lambda: cluster.count("^") and gate.holding.is_set())
    gate.let_one_through()
    wait_until(lambda: cluster.count("^") and gate.holding.is_set())
    kill(cluster.driver)
    assert sorted("spec" in record for record in read("/records/")) == [False, True]
    assert read("study.json")[0]["format_version"] == 1
    gate.opened.set()
    launch()
    wait_until(lambda: cluster.count(" epoch "))
    kill(cluster.driver)
    assert (
        re.search(r"trial \d  epoch \d+", cluster.log.read_text())[0]
        == f"trial 2  epoch {reached + 1}"
    )
    assert read("study.json")[0]["format_version"] == 2


def test_no_credential_reached_a_run_an_object_or_a_log(cluster, mlflow, undisturbed):
    running, head = cluster.services, cluster.machines["head"]
    experiment = mlflow.get_run(undisturbed[0]["run"]).info.experiment_id
    texts = [str(run.to_dictionary()).encode() for run in mlflow.search_runs([experiment])]
    s3 = running.s3()
    texts += [s3.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in running.objects()]
    logs = [*head.folder.glob("launch-*.log"), *head.folder.glob("ray/session_2*/logs/*.*")]
    texts += [
        path.read_bytes() for path in [*logs, *head.home.glob("runs/**/*.*")] if path.is_file()
    ]
    assert len(texts) > 50
    for secret in (running.secret, running.secret[::-1]):
        assert not [text[:200] for text in texts if secret.encode() in text]
