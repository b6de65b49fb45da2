import pytest

from jobs.presets import find_preset
from tests.gap.conftest import spacy_model  # noqa: F401
from tests.ranker import tiny


@pytest.fixture
def recipe(spacy_model, tmp_path):  # noqa: F811
    return find_preset("stanford-kbp").updated(tiny.settings(tmp_path / "vectors"))
