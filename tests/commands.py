"""Runs the product as a user does, and reads back what it logged."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run(*arguments, status=0, **options):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def corefgrid(*arguments, **options):
    return run("-m", "jobs.cli", *arguments, **options)


def sweep(script, *arguments, **options):
    return run(ROOT / "tune" / f"{script}.py", *arguments, **options)


def printed(done):
    return json.loads(done.stdout)


def store(out):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{out}/mlflow.db")


def runs(out):
    client = store(out)
    experiment = client.get_experiment_by_name("corefgrid").experiment_id
    return {run.info.run_id: run for run in client.search_runs([experiment])}
