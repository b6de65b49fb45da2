import os
import shutil
from pathlib import Path

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"  # read as the library is imported

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("COREFGRID_DATA") or ROOT.parent / "shared" / "data")
# Each takes minutes. Left to the end, one would run while the other worker had nothing to do.
SLOW_FILES = {
    "test_sweep.py",
    "test_train.py",
    "test_installed.py",
    "test_lu_ng_tables.py",
    "test_ldc_sweeps.py",
    "test_private_ray.py",
    "test_on_ray.py",
    "test_tutorial.py",
}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)


@pytest.fixture(scope="session")
def public_data():
    """Gives a public corpus's folder, or skips the test where it is absent."""

    def find(name):
        if not (DATA / name).is_dir():
            pytest.skip(f"the {name} corpus is not under $COREFGRID_DATA")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    from tests.tiny import write_encoder

    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def browser():
    """Chromium, which can reach nothing but loopback."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=[loopback_only])
        yield launched
        launched.close()


@pytest.fixture
def open_page(browser):
    """Opens a page's file. The test fails if the page asks for anything else, or logs an error."""
    opened, requests, errors = [], [], []

    def open_file(path):
        tab = browser.new_page(offline=True)
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(error.message))
        opened.append(path.as_uri())
        tab.goto(path.as_uri())
        return tab

    yield open_file
    assert (requests, errors) == (opened, [])


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    """No test touches the user's cache, tracking server or cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COREFGRID_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("RAY_ADDRESS", "local")
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME"):
            patch.delenv(name, raising=False)
        yield
