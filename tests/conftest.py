import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("COREFGRID_DATA") or ROOT.parent / "shared" / "data")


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
