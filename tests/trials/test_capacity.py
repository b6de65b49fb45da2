import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from datamodules.errors import InputError
from jobs.capacity import Share, divide, launcher_nodes

HEAD, FOUR_GPUS = {"CPU": 8}, {"CPU": 48, "GPU": 4}


def test_small_trials_share_a_gpu():
    assert divide([FOUR_GPUS], 1, 100, per_gpu=3) == Share(1, cpus=1, gpus=0.3333, concurrent=12)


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
