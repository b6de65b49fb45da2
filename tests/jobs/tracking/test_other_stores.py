"""Stores that are managed, busy, or somebody else's."""

import pytest
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.store.artifact.databricks_artifact_repo import DatabricksArtifactRepository
from mlflow.store.artifact.databricks_tracking_artifact_repo import (
    DatabricksTrackingArtifactRepository,
)
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.orm import Session

from jobs.tracking.retry_queue import RetryQueue, each
from jobs.tracking.run import Run, client, is_server, open_experiment
from tests.commands import run, store

SAGEMAKER = "arn:aws:sagemaker:us-west-2:123456789012:mlflow-tracking-server/ours"


def test_every_address_is_a_server_but_a_folders_and_a_databases():
    servers = [SAGEMAKER, "azureml://a/b", "databricks", "databricks://profile", "HTTPS://host"]
    folders = ["mlruns", "http-runs", "/a/b:c", "./a:b", r"C:\runs", "file:///a", "file:a"]
    databases = ["sqlite:///a", "postgresql+psycopg2://a:p[@h/b", "mysql://h/b", "mssql+pyodbc://h"]
    assert list(filter(is_server, servers + folders + databases)) == servers


def test_a_managed_server_chooses_where_its_artifacts_go(out, monkeypatch):
    backend = store(out)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", SAGEMAKER)
    monkeypatch.setattr("jobs.tracking.run.client", {SAGEMAKER: backend}.get)
    _, experiment = open_experiment(out)
    assert str(out) not in backend.get_experiment(experiment).artifact_location


@pytest.mark.parametrize(
    "kind", [DatabricksArtifactRepository, DatabricksTrackingArtifactRepository]
)
def test_a_store_that_cannot_delete_is_reported_once_and_not_retried(
    out, kind, monkeypatch, capsys
):
    def delete(repository, name):
        asked.append(name)
        kind.delete_artifacts(repository, name)

    asked = []
    monkeypatch.setattr(LocalArtifactRepository, "delete_artifacts", delete)
    for name in "ab":
        with Run.start(out, name).running() as beaten:
            beaten.write("model/file", "weights")
            beaten.discard("model", "predictions")
    assert asked == ["model", "model"]
    said = capsys.readouterr().err
    assert (said.count("warning"), said.count("does not delete artifacts")) == (1, 1)


def test_a_store_that_deletes_is_not_reported(out, capsys):
    with Run.start(out, "a").running() as beaten:
        beaten.write("model/file", "weights")
        beaten.discard("model")
    assert beaten.artifacts().list_artifacts() == []
    assert "warning" not in capsys.readouterr().err


def test_a_write_outlasts_a_full_connection_pool(out, monkeypatch, capsys):
    def execute(*arguments, **options):
        if failures:
            raise failures.pop()
        return real(*arguments, **options)

    logged, real, failures = Run.start(out, "a"), Session.execute, [PoolTimeout("QueuePool")] * 3
    monkeypatch.setattr(Session, "execute", execute)
    with logged.running():
        logged.log({"dev/conll": 0.5}, 1)
    assert not failures
    assert client(logged.uri).get_run(logged.id).data.metrics == {"dev/conll": 0.5}
    assert "warning" not in capsys.readouterr().err


@pytest.mark.usefixtures("out")
def test_lasting_bad_requests_are_refusals_and_only_the_first_is_retried(capsys):
    def bad(name):
        asked.append(name)
        raise MlflowException("bad", BAD_REQUEST)

    asked, queue = [], RetryQueue()
    with queue.running("advice"):
        queue.send(lambda: bad("a"))
        queue.send(lambda: bad("b"))
        queue.send(lambda: None)
        queue.send(lambda: each(lambda: [][0], lambda: bad("c")))
    assert "".join(asked) == "aaaabcccc"
    assert "MLflow refused some updates" in capsys.readouterr().err


@pytest.mark.slow
def test_opening_a_sqlite_store_imports_none_of_our_packages(out):
    program = f"""
import sys, mlflow
mlflow.MlflowClient("sqlite:///{out}/mlflow.db").search_experiments()
print(sorted({{"corefgrid", "datamodules", "jobs"}} & sys.modules.keys()))
"""
    assert run("-c", program, cwd=out).stdout == "[]\n"
