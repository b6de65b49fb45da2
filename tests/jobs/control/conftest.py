import json

import pytest
from typer.testing import CliRunner

from jobs.cli import app


@pytest.fixture
def cli():
    """Runs a command in this process. It gives what was printed, which with --json is parsed."""

    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run
