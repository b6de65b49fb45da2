"""The entry point by which MLflow itself, in a user's program, opens a moved output folder."""

from contextlib import suppress
from typing import Any

from mlflow.tracking._tracking_service.utils import _get_sqlalchemy_store

from datamodules.errors import InputError
from jobs.tracking.local_store import relocate


def open_store(store_uri: str, artifact_uri: str | None) -> Any:
    """MLflow's own SQLite store. Every one that is opened beside corefgrid passes through here."""
    with suppress(InputError):  # MLflow has its own words for a damaged file
        relocate(store_uri)
    return _get_sqlalchemy_store(store_uri, artifact_uri)
