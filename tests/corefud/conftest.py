import json
import logging

import pytest
from typer.testing import CliRunner

from datamodules.language.english import warn_once
from jobs.cli import app


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("corefgrid"), "propagate", True)
    warn_once.cache_clear()


@pytest.fixture
def run():
    """Runs a command in this process. With `--json` it gives the object."""

    def invoke(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return invoke
