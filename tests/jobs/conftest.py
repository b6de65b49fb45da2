import pytest

from tests.commands import store


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Making MLflow's tables takes seconds, so each test gets a copy of them."""
    folder = tmp_path_factory.mktemp("store")
    store(folder).search_experiments()
    return folder / "mlflow.db"
