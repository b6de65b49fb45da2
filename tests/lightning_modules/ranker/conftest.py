import pytest

from jobs.presets import find_preset
from tests.lightning_modules.gap.conftest import spacy_model  # noqa: F401
from tests.lightning_modules.ranker import tiny


@pytest.fixture
def recipe(spacy_model, tmp_path):  # noqa: F811
    return find_preset("stanford-kbp").updated(tiny.settings(tmp_path / "vectors"))
