"""The cluster files in tune/, checked with no cluster and no network."""

import configparser
import re
import shutil
import socket
import subprocess
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.clusters.services import documented_server_command
from tests.commands import ROOT

TUNE = ROOT / "tune"
SCRIPTS = ["node.sh", "environment.sh", "slurm.sh"]
STOPS_EVERY_RAY = re.compile(r"ray\s+(stop|symmetric-run)|pkill|killall")
launchers = pytest.mark.parametrize("name", ["cluster.yaml", "aws.yaml"])


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail(f"reached for the network: {arguments}")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.chdir(ROOT)  # mounts are relative to where `ray up` runs


def read(name):
    return yaml.safe_load((TUNE / name).read_text())


def prepared(config):
    """With Ray's defaults merged in. The provider's own step, which calls the cloud, is not run."""
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(config)
    validate_config(config)
    return config


def commands(config):
    return "\n".join(line for key in config if key.endswith("_commands") for line in config[key])


def needed_to_install():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    packages = setup["options.packages.find"]["include"].replace("*", "").split()
    readme = setup["metadata"]["long_description"].removeprefix("file: ")
    licence = setup["metadata"]["license_files"]
    return {*packages, readme, licence, "setup.cfg", "pyproject.toml", "constraints.txt"}


@launchers
def test_ray_accepts_the_file_and_adds_no_command_of_its_own(name):
    config = prepared(read(name))
    assert set(commands(config).splitlines()) == set(commands(read(name)).splitlines())
    assert not STOPS_EVERY_RAY.search(commands(config))
    assert config["auth_mode"] == "token"
    assert re.findall(r"--dashboard-host=(\S+)", commands(config)) == ["127.0.0.1"]


@launchers
@pytest.mark.parametrize("node", ["head", "worker"])
def test_a_start_command_left_out_would_stop_every_ray(name, node):
    config = read(name)
    del config[f"{node}_start_ray_commands"]
    assert STOPS_EVERY_RAY.search(commands(prepared(config)))


@launchers
def test_the_mounts_bring_the_package_and_nothing_else(name):
    mounts = read(name)["file_mounts"]
    assert mounts == {f"~/.corefgrid/{path}": path for path in needed_to_install()}
    assert all(Path(path).exists() for path in mounts.values())


def test_the_image_is_built_from_the_same_files():
    copies = re.findall(r"^COPY (.*) \S+$", (TUNE / "Dockerfile").read_text(), re.MULTILINE)
    assert set(" ".join(copies).split()) == needed_to_install()


def test_ec2_would_accept_each_node_and_only_gpu_workers_are_spot():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel
    from botocore.validate import validate_parameters

    # The API's description alone: a client would look for credentials.
    ec2 = ServiceModel(Loader().load_service_model("ec2", "service-2"))
    request = ec2.operation_model("RunInstances").input_shape
    config = prepared(read("aws.yaml"))
    for name, kind in config["available_node_types"].items():
        node, is_worker = kind["node_config"], name != config["head_node_type"]
        validate_parameters(node | {"MinCount": 1, "MaxCount": 1}, request)
        assert node["InstanceType"] in request.members["InstanceType"].enum
        assert node["IamInstanceProfile"]["Name"]
        assert (node.get("InstanceMarketOptions") == {"MarketType": "spot"}) == is_worker
        assert ("GPU" in kind["resources"]) == is_worker


def test_each_disk_keeps_up_with_its_gpus_checkpoints():
    for kind in read("aws.yaml")["available_node_types"].values():
        [disk] = (device["Ebs"] for device in kind["node_config"]["BlockDeviceMappings"])
        # A GPU can write 140 MiB/s, and gp3 allows a quarter of a MiB/s for each IOPS.
        most = disk.get("Iops", 3000) / 4
        assert 140 * kind["resources"].get("GPU", 0) <= disk["Throughput"] <= most


def kuberay():
    from ray.autoscaler._private.kuberay.autoscaling_config import (
        _derive_autoscaling_config_from_ray_cr,
    )

    manifest = read("kuberay.yaml")
    manifest["metadata"]["namespace"] = "default"  # as kubectl fills it in
    return _derive_autoscaling_config_from_ray_cr(manifest)


def aws():
    return prepared(read("aws.yaml"))


@pytest.mark.parametrize("cloud", [aws, kuberay])
def test_rays_autoscaler_starts_one_node_for_a_trials_four_workers(cloud, tmp_path):
    from ray.autoscaler._private import resource_demand_scheduler as scheduler
    from ray.core.generated.common_pb2 import Bundle, PlacementStrategy
    from ray.core.generated.gcs_pb2 import PlacementGroupTableData
    from ray.train import RunConfig

    from jobs.cluster.capacity import divide, launcher_nodes
    from jobs.cluster.torch_trainer import ClusterTrainer

    config = cloud()
    (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(config))
    nodes = launcher_nodes(tmp_path / "cluster.yaml")
    assert divide(nodes, 1, 100).concurrent == 8
    asked = ClusterTrainer(
        lambda: None, divide(nodes, 4, 100), RunConfig("a", str(tmp_path))
    ).scaling_config
    group = PlacementGroupTableData(
        bundles=[Bundle(unit_resources=asked.resources_per_worker)] * asked.num_workers,
        strategy=PlacementStrategy.Value(asked.placement_strategy),
    )
    demands, _ = scheduler.placement_groups_to_resource_demands([group])
    score = partial(scheduler._default_utilization_scorer, node_availability_summary=None)
    kinds, head = config["available_node_types"], config["head_node_type"]
    started = scheduler.get_nodes_for(kinds, {head: 1}, head, config["max_workers"], demands, score)
    assert started == ({"four-gpus": 1}, [])


@pytest.mark.parametrize("workers", [2, 3, 4])
@pytest.mark.parametrize("cloud", [aws, kuberay])
def test_train_asks_for_no_node_beside_its_workers_own(cloud, workers, tmp_path, monkeypatch):
    from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
    from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
    from ray.autoscaler.v2.utils import ResourceRequestUtil as Requests
    from ray.core.generated.autoscaler_pb2 import ClusterResourceConstraint, GangResourceRequest
    from ray.train import RunConfig
    from ray.train.v2._internal.execution.scaling_policy import autoscaling_coordinator_client

    from jobs.cluster.capacity import TrialResources
    from jobs.cluster.torch_trainer import ClusterTrainer, DataParallelTrainer

    def request(_, scaling, count):
        apart[:] = [Requests.make(scaling.resources_per_worker)] * count

    def control(_, scaling_policy, train_run_context, **others):
        scaling_policy.after_controller_start(train_run_context)
        assert scaling_policy.make_decision_for_non_running_worker_group().num_workers == workers
        scaling_policy.make_decision_for_running_worker_group(None, None)
        return SimpleNamespace(error=None)

    apart, client = [], autoscaling_coordinator_client.TrainAutoscalingCoordinatorClient
    monkeypatch.setattr(client, "send_resource_request", request)
    monkeypatch.setattr(DataParallelTrainer, "_initialize_and_run_controller", control)
    monkeypatch.setattr(DataParallelTrainer, "_create_default_callbacks", lambda _: [])
    monkeypatch.setattr("ray.train.v2.api.data_parallel_trainer.ObjectRefWrapper", id)
    monkeypatch.setenv("RAY_TRAIN_ENABLE_PREEMPTION_WATCHER", "0")
    share = TrialResources(workers, cpus=1, gpus=1, concurrent=1, one_node=True)
    ClusterTrainer(lambda: None, share, RunConfig("a", str(tmp_path))).fit()

    together = Requests.make(
        share.per_worker, [(Requests.PlacementConstraintType.AFFINITY, "a", "")]
    )
    kinds = {
        name: NodeTypeConfig(name, 0, kind["max_workers"], resources=kind["resources"])
        for name, kind in cloud()["available_node_types"].items()
    }
    demand = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs=kinds,
        gang_resource_requests=[GangResourceRequest(requests=[together] * workers)],
        cluster_resource_constraints=[
            ClusterResourceConstraint(resource_requests=Requests.group_by_count(apart))
        ],
    )
    started = ResourceDemandScheduler().schedule(demand).to_launch
    assert {launch.instance_type: launch.count for launch in started} == {"four-gpus": 1}


def test_the_manuals_server_admits_every_address_that_is_shown():
    from mlflow.server.security_utils import is_allowed_host_header, should_block_cors_request

    words = documented_server_command()
    flags = dict(zip(words[2::2], (value.split(",") for value in words[3::2]), strict=True))
    files = [*TUNE.glob("*.yaml"), *ROOT.glob("docs/**/*.md"), ROOT / "README.md"]
    pattern = r"MLFLOW_TRACKING_URI\W[^/\n]*?http://((?!localhost|127\.)[\w.:-]+)"
    hosts = [host for file in files for host in re.findall(pattern, file.read_text())]
    assert len(hosts) >= 5
    for host in hosts:
        assert is_allowed_host_header(flags["--allowed-hosts"], host)
        origins = flags["--cors-allowed-origins"]
        assert not should_block_cors_request(f"http://{host}", "POST", origins)


def test_the_image_finds_the_driver_where_gke_mounts_it():
    [path] = re.findall(r"^ENV LD_LIBRARY_PATH=(.*)", (TUNE / "Dockerfile").read_text(), re.M)
    assert "/usr/local/nvidia/lib64" in path.split(":")


def test_the_kuberay_manifest_is_private_and_names_the_pinned_ray():
    spec = read("kuberay.yaml")["spec"]
    assert f"ray=={spec['rayVersion']}" in (ROOT / "constraints.txt").read_text().splitlines()
    assert spec["authOptions"] == {"mode": "token"}
    assert spec["headGroupSpec"]["rayStartParams"]["dashboard-host"] == "127.0.0.1"
    for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"]):
        [container] = group["template"]["spec"]["containers"]
        settings = {entry["name"]: entry["value"] for entry in container["env"]}
        assert settings["RAY_USAGE_STATS_ENABLED"] == "0"
        assert settings["RAY_USAGE_STATS_REPORT_URL"] == "off"
        assert settings["MLFLOW_DISABLE_TELEMETRY"] == "true"
        # Kubernetes refuses a number or a boolean here.
        assert {type(value) for value in (settings | group["rayStartParams"]).values()} == {str}


@pytest.mark.parametrize("name", [*SCRIPTS, "cluster.yaml", "aws.yaml", "kuberay.yaml"])
def test_no_file_ends_processes_by_name(name):
    assert not STOPS_EVERY_RAY.search((TUNE / name).read_text())


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_scripts_are_sound_shell(name):
    checker = ["shellcheck"] if shutil.which("shellcheck") else ["bash", "-n"]
    done = subprocess.run([*checker, TUNE / name], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("environment", "cause"),
    [({}, "usage: sbatch"), ({"SLURM_JOB_ID": "1"}, "Ray is not in")],
)
def test_the_slurm_script_refuses_before_it_starts_anything(environment, cause, tmp_path):
    command = [shutil.which("bash"), TUNE / "slurm.sh", "tune/demo.py"]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, cause in done.stderr) == (2, True)
