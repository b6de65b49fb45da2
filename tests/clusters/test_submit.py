"""Ray's real launcher, over ssh, with tune/cluster.yaml changed only in its addresses and user.

The tests share three machines, and run in order: the last but one stops the cluster.
"""

import json
import os
import shutil
import subprocess

import pytest
import yaml

from tests.clusters.machines import ADDRESSES, HOME, INSIDE, network, wait_for
from tests.commands import ROOT, runs

pytestmark = pytest.mark.skipif(
    os.environ.get("CLUSTER_TESTS") != "1",
    reason="set CLUSTER_TESTS=1; takes minutes, and needs root, sshd, rsync and iproute2",
)

FILE = INSIDE / "cluster.yaml"
DASHBOARD = "http://127.0.0.1:8265"
RATES = ("1e-09", "0.01")  # a model that cannot learn, and one that can

SLURM = {
    "scontrol": "echo laptop worker",
    "srun": """
while [[ $1 == --* ]]; do [[ $1 != --nodelist=* ]] || node=${1#*=}; shift; done
exec ssh -tt -i ~/.ssh/corefgrid -o StrictHostKeyChecking=no "$node" "$(export -p); exec ${*@Q}"
""",
}


def ray(laptop, *arguments, **options):
    return laptop.run("ray", *arguments, cwd=ROOT, **options)


def up(laptop, workers=()):
    config = yaml.safe_load((ROOT / "tune" / "cluster.yaml").read_text())
    config["provider"] |= {"head_ip": ADDRESSES["head"], "worker_ips": list(workers)}
    config["auth"]["ssh_user"] = "root"
    (laptop.folder / FILE.name).write_text(yaml.safe_dump(config))
    printed = ray(laptop, "up", FILE, "--yes")  # with usage statistics on at this end
    assert "will not be started" not in printed


def sweep_flags(*rates):
    from tests.tiny import flags

    settings = flags(HOME / "encoder", task_lr=None, encoder_lr=1e-9, epochs=8)
    return [f"--corpus={HOME}/corpus", "--table2", f"--grid=task_lr={','.join(rates)}", *settings]


@pytest.fixture(scope="module")
def machines(tmp_path_factory, tiny_encoder):
    from tests.tiny import write_corpus

    with network(tmp_path_factory.mktemp("machines")) as machines:
        home = machines["head"].home
        write_corpus(home / "corpus")
        shutil.copytree(tiny_encoder, home / "encoder")
        # A submitted script runs from the home folder, which is then first on Python's path.
        for name in ("tune", "jobs", "ray", "datamodules"):
            (home / name).mkdir()
        (home / "tune" / "__init__.py").write_text("raise ImportError('not the tune you want')\n")
        up(machines["laptop"])
        yield machines


@pytest.fixture(autouse=True)
def no_contact_outside(machines):
    """Above all, none with a cloud's metadata address or Ray's usage server."""
    yield
    contacts = set().union(*(machine.contacts() for machine in machines.values()))
    assert ADDRESSES["head"] in contacts
    assert contacts <= {*ADDRESSES, *ADDRESSES.values(), "localhost", "127.0.0.1", "::1", "0.0.0.0"}


@pytest.fixture(scope="module")
def tunnel(machines):
    laptop = machines["laptop"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    laptop.start("ray", "dashboard", FILE, cwd=ROOT, **quiet)  # it ends with its machine
    wait_for(lambda: ":8265" in laptop.run("ss", "-Hltn"), "the dashboard's tunnel")


def trials_and_parent(out):
    logged = runs(out).values()
    assert {run.info.status for run in logged} == {"FINISHED"}
    [parent] = [run for run in logged if "mlflow.parentRunId" not in run.data.tags]
    trials = [run for run in logged if run is not parent]
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {parent.info.run_id}
    return trials, parent


def ask(laptop, name, source):
    """Submit a script, and return what it prints last, as JSON."""
    (laptop.folder / name).write_text(source)
    printed = ray(laptop, "submit", FILE, INSIDE / name)
    return json.loads([line for line in printed.splitlines() if line.startswith("[[")][-1])


def test_ray_submit_runs_a_sweep_to_its_end(machines):
    laptop, head = machines["laptop"], machines["head"]
    ray(laptop, "submit", FILE, "tune/spanbert_kbp.py", "--", *sweep_flags(*RATES))

    trials, parent = trials_and_parent(head.home / "runs")
    idle, learner = sorted(trials, key=lambda run: float(run.data.params["task_lr"]))
    assert (idle.data.params["task_lr"], learner.data.params["task_lr"]) == RATES
    assert learner.data.metrics["dev/best_conll"] > idle.data.metrics["dev/best_conll"]
    assert parent.data.tags["winner_run"] == learner.info.run_id
    assert "test/conll" in learner.data.metrics
    assert "test/conll" not in idle.data.metrics
    assert list(head.home.glob("runs/*/model/weights.safetensors"))
    # On the head's Ray, and not on one of the sweep's own.
    assert "spanbert_kbp.py" in ray(laptop, "exec", FILE, "ray list jobs --format=json")


def test_ray_job_submit_runs_a_sweep_to_its_end(machines, tunnel):
    command = ["python", "spanbert_kbp.py", f"--out={HOME}/job", *sweep_flags(RATES[1])]
    options = [f"--address={DASHBOARD}", "--working-dir=tune"]
    ray(machines["laptop"], "job", "submit", *options, "--", *command)

    [trial], parent = trials_and_parent(machines["head"].home / "job")
    assert parent.data.tags["winner_run"] == trial.info.run_id
    assert parent.data.metrics["test/conll"] > 0


def test_the_dashboard_is_on_loopback_and_needs_the_token(machines, tunnel):
    laptop, head = machines["laptop"], machines["head"]
    listening = {row.split()[3] for row in head.run("ss", "-Hltn").splitlines()}
    assert {place for place in listening if place.endswith(":8265")} == {"127.0.0.1:8265"}
    request = f"import urllib.request; urllib.request.urlopen('{DASHBOARD}/api/jobs/')"
    assert "HTTP Error 401" in laptop.run("python", "-c", request, status=1)


def test_usage_statistics_stay_off(machines):
    logs = machines["head"].folder.glob("ray/session_2*/logs/dashboard*.log")
    assert "Usage reporting is disabled" in "".join(log.read_text() for log in logs)


def test_up_again_adds_a_worker_and_stop_spares_another_ray(machines):
    laptop, head, worker = machines.values()
    # Ray's own way of stopping would end this, as it goes by the name.
    shutil.copy(shutil.which("sleep"), head.folder / "raylet")
    [first] = head.processes("raylet")
    head.start(INSIDE / "raylet", "infinity")
    wait_for(lambda: len(head.processes("raylet")) == 2, "the other raylet")
    [other] = set(head.processes("raylet")) - {first}

    up(laptop, [ADDRESSES["worker"]])
    assert first not in head.processes("raylet")
    wait_for(lambda: worker.processes("raylet"), "the worker")
    [replaced] = worker.processes("raylet")
    up(laptop, [ADDRESSES["worker"]])
    wait_for(lambda: set(worker.processes("raylet")) - {replaced}, "the worker to come back")
    script = f"""
import json, socket, ray
from ray import tune

@ray.remote(resources={{"node:{ADDRESSES["worker"]}": 0.01}})
def where():
    import jobs
    return socket.gethostname(), jobs.__file__

print(json.dumps([ray.get(where.remote(), timeout=300), tune.__name__]))
"""
    (host, package), tune = ask(laptop, "tune.py", script)
    assert (host, tune) == ("worker", "ray.tune")
    assert package.startswith(f"{HOME}/.corefgrid/venv/")
    assert (head.home / ".bashrc").read_text().count("environment.sh") == 1

    ray(laptop, "exec", FILE, "bash ~/.corefgrid/tune/node.sh stop")
    assert (head.processes("raylet"), head.processes("gcs_server")) == ([other], [])
    wait_for(lambda: not worker.processes("raylet"), "the worker to follow its head")


def test_the_slurm_script_with_ssh_standing_in_for_srun(machines):
    laptop, _, worker = machines.values()
    for name, text in SLURM.items():
        command = laptop.home / ".corefgrid" / "venv" / "bin" / name
        command.write_text(f"#!/bin/bash\n{text}")
        command.chmod(0o755)
    job = ["SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=both", "SLURM_JOB_NUM_NODES=2"]
    job += ["SLURMD_NODENAME=laptop", f"COREFGRID_VENV={HOME}/.corefgrid/venv"]
    script = "import ray; ray.init(); print(sorted(n['NodeName'] for n in ray.nodes())); exit(7)"
    printed = laptop.run("env", *job, ROOT / "tune" / "slurm.sh", "-c", script, status=7)
    assert str([ADDRESSES["laptop"], ADDRESSES["worker"]]) in printed
    wait_for(lambda: not laptop.processes("raylet") + worker.processes("raylet"), "Ray to end")
