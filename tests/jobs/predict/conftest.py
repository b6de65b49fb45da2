import json

import pytest
from typer.testing import CliRunner

import corefgrid
from jobs.cli import app
from tests.jobs.predict.samples import STORED


@pytest.fixture(scope="session")
def model():
    return corefgrid.load(STORED)


@pytest.fixture
def predict(tmp_path):
    """Runs the command, and gives the output's path, or its records if it is JSON Lines."""

    def run(source, *flags, to="out.jsonl", model=STORED):
        arguments = ["predict", model, source, "-o", tmp_path / to, *flags]
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        if to.endswith(".jsonl"):
            return list(map(json.loads, (tmp_path / to).read_bytes().splitlines()))
        return tmp_path / to

    return run
