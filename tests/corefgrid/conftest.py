import pytest

from datamodules.plugins import VARIABLE
from tests.commands import ROOT


@pytest.fixture
def example_plugins(monkeypatch):
    """Loads both examples, and `variants.py`."""
    for name in ("focal_plugin", "typed_plugin"):
        monkeypatch.syspath_prepend(ROOT / "examples" / name)
    monkeypatch.setenv(VARIABLE, "focal_plugin,typed_plugin,tests.corefgrid.variants")
