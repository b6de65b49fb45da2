import logging

import pytest

from datamodules.formats import read_documents


@pytest.fixture
def read(tmp_path):
    """Reads text as a file of the given name."""

    def read_as(name, text, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_documents(tmp_path / name, **options)

    return read_as


@pytest.fixture(autouse=True)
def _warnings_reach_caplog(monkeypatch):
    """The command line, which another test may have run here, keeps its warnings to itself."""
    monkeypatch.setattr(logging.getLogger("corefgrid"), "propagate", True)
