import pytest

from tests.stored import release


@pytest.fixture
def stored_inputs(tmp_path, monkeypatch):
    release.enter(tmp_path, monkeypatch)
