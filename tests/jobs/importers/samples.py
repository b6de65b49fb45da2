"""Other tools' tiny models, and the command line in this process."""

import json
from pathlib import Path

from typer.testing import CliRunner

from jobs.cli import app
from jobs.presets import find_preset
from jobs.runners.starting_model import starting_from
from jobs.runners.train import prepared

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


def started(init, corpus, preset=None, **changes):
    named = preset and find_preset(preset)
    with starting_from(str(init), named, changes, str(corpus)) as start:
        return prepared(start.updated(changes, str(corpus)), 1, test=False)[0]
