"""The Ray that a job starts for itself. One program, `private_ray.py`, serves all these tests."""

import os
from ipaddress import ip_address

import pytest

from tests.commands import ROOT, printed, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def seen(home, tmp_path_factory):
    variables = os.environ | {"HOME": str(home), "PYTHONPATH": str(ROOT)}
    variables.pop("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", None)
    folder = tmp_path_factory.mktemp("program")
    return printed(run("-m", "tests.jobs.cluster.private_ray", env=variables, cwd=folder))


def test_one_process_starts_a_second_ray_after_its_first(seen):
    """As `train --workers 2 --test` does: one to train, and one to score."""
    assert len(set(seen["nodes"])) == 2


def test_two_workers_listen_on_loopback_alone_though_ray_was_imported_first(seen):
    addresses = [ip_address(address.removeprefix("::ffff:")) for address in seen["listening"]]
    assert {address.is_loopback for address in addresses} == {True}, addresses


def test_workers_have_the_users_home_and_ray_has_no_cause_to_ask_for_its_cloud(seen, home):
    assert (seen["home"], seen["bootstrap"]) == (str(home), True)
    assert not list(home.rglob("*ray*"))


@pytest.mark.parametrize("use", ["trial", "workers", "test", "measure", "predict"])
def test_a_gpu_that_torch_cannot_use_is_refused(seen, use):
    assert seen["refusals"][use].startswith("the node 127.0.0.1 offers a GPU that torch")
