"""Other tools' tiny models, and the command line in this process."""

import json
from pathlib import Path

from typer.testing import CliRunner

from jobs.cli import app

DATA = Path(__file__).parent / "data"
HOI = DATA / "coref-hoi" / "model_tiny.bin"
HOI_ENCODER = f"--encoder={DATA / 'coref-hoi' / 'encoder'}"


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def as_sets(clusters):
    return {frozenset(map(tuple, cluster)) for cluster in clusters}


def predicted(model, source, folder, *flags):
    command("predict", model, source, "-o", folder / "predicted.jsonl", *flags)
    return [as_sets(row["clusters"]) for row in rows_of(folder / "predicted.jsonl")]


def expected(name):
    return [as_sets(row["clusters"]) for row in rows_of(DATA / name / "expected.jsonl")]
