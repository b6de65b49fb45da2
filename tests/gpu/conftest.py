from contextlib import nullcontext

import pytest
import torch

from tests.gpu.pretend import pretend_cuda
from tests.stored.conftest import stored_inputs  # noqa: F401
from tests.tiny import needs_gpu

_without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="the real GPU is used")


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a real GPU, and is run by `make gpu-test`")
    config.addinivalue_line("markers", "pretend_gpu: the same test on the pretend GPU")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In every folder, and before `-m gpu` chooses."""
    for item in items:
        if needs_gpu.mark in item.iter_markers():
            item.add_marker("gpu")
        if "gpu" in item.fixturenames and _without_gpu.mark in item.iter_markers():
            item.add_marker("pretend_gpu")


@pytest.fixture(
    params=[pytest.param("pretend", marks=_without_gpu), pytest.param("real", marks=needs_gpu)]
)
def gpu(request, stored_inputs):  # noqa: F811
    """The test runs offline, on whichever GPU there is."""
    with pretend_cuda() if request.param == "pretend" else nullcontext():
        yield
