import json
import logging

import pytest
from typer.testing import CliRunner

from jobs.cli import app


@pytest.fixture(autouse=True)
def _warnings_reach_caplog(monkeypatch):
    monkeypatch.setattr(logging.getLogger("corefgrid"), "propagate", True)


@pytest.fixture
def command():
    """Runs a command in this process, and gives its standard output."""

    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


@pytest.fixture
def write(tmp_path):
    """Writes text, or objects as JSON Lines."""

    def write_file(name, *content):
        lines = (part if isinstance(part, str) else json.dumps(part) + "\n" for part in content)
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text("".join(lines), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def records(command, tmp_path):
    """What a command writes to the JSON Lines file that is its last argument."""

    def run(*arguments):
        command(*arguments, tmp_path / "out.jsonl")
        return list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines()))

    return run


@pytest.fixture
def conll_f1(command):
    def score(key, response, *flags):
        flags = flags if "--singletons" in flags else (*flags, "--singletons", "keep")
        return json.loads(command("score", key, response, "--json", *flags))["conll"]

    return score
