import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from datamodules.errors import InputError
from jobs.cluster.capacity import TrialResources, divide, launcher_nodes
from jobs.presets import find_preset

HEAD, FOUR_GPUS = {"CPU": 8}, {"CPU": 48, "GPU": 4}


def test_small_trials_share_a_gpu():
    assert divide([FOUR_GPUS], 1, 100, per_gpu=3) == TrialResources(
        1, cpus=1, gpus=0.3333, concurrent=12
    )


@pytest.mark.parametrize(
    ("nodes", "workers", "jobs", "per_gpu", "gpus"),
    [
        ([FOUR_GPUS], 1, 100, None, 0.25),
        ([FOUR_GPUS], 1, 7, None, 0.5),
        ([FOUR_GPUS], 1, 4, None, 1),
        ([FOUR_GPUS], 1, 100, 1, 1),
        ([FOUR_GPUS], 2, 100, None, 1),
        ([HEAD], 1, 100, None, 0),
    ],
)
def test_boosted_trees_share_gpus_where_there_are_too_few(nodes, workers, jobs, per_gpu, gpus):
    usual = find_preset("gap-bert-gbdt").system.trials_per_gpu
    assert divide(nodes, workers, jobs, per_gpu, usual).gpus == gpus


@pytest.mark.parametrize(
    ("workers", "concurrent", "one_node"),
    [(1, 8, False), (2, 2, True), (4, 1, True), (8, 1, False)],
)
def test_workers_span_nodes_only_where_no_node_holds_them(workers, concurrent, one_node):
    share = divide([HEAD, FOUR_GPUS, *[{"CPU": 8, "GPU": 1}] * 4], workers, 100)
    assert (share.concurrent, share.one_node) == (concurrent, one_node)


@pytest.mark.parametrize(
    ("nodes", "workers", "per_gpu", "message"),
    [
        ([HEAD, FOUR_GPUS, FOUR_GPUS], 9, 1, "9 workers need a GPU each, and there are 8"),
        ([HEAD, {"CPU": 1, "GPU": 4}], 2, 1, "a GPU and a core each, and there are 1"),
        ([FOUR_GPUS], 2, 2, "NCCL cannot share"),
        ([HEAD], 1, 2, "needs a GPU"),
        ([{"CPU": 0}], 1, 1, "there are 0"),
    ],
)
def test_what_can_never_fit_is_refused(nodes, workers, per_gpu, message):
    with pytest.raises(InputError, match=message):
        divide(nodes, workers, 10, per_gpu)


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.integers(0, 17), min_size=1, max_size=5), st.integers(1, 9), st.integers(1, 9))
def test_every_planned_worker_finds_a_node(cores, workers, jobs):
    if workers > sum(cores):
        return
    share = divide([{"CPU": count} for count in cores], workers, jobs)
    assert share.concurrent >= 1
    for _ in range(share.concurrent * workers):
        cores[cores.index(max(cores))] -= share.cpus
    assert min(cores) >= 0


def test_a_cluster_file_says_how_large_the_cluster_can_grow(tmp_path):
    kinds = {
        "head": {"resources": HEAD, "max_workers": 0},
        "small": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 5},
        "large": {"resources": FOUR_GPUS, "max_workers": 2},
    }
    path = tmp_path / "cluster.yaml"
    config = {"max_workers": 3, "head_node_type": "head", "available_node_types": kinds}
    path.write_text(yaml.safe_dump(config))
    assert sum(node.get("GPU", 0) for node in launcher_nodes(path)) == 4 + 4 + 1
    path.write_text("")
    assert launcher_nodes(path) == launcher_nodes(tmp_path / "absent") == []
