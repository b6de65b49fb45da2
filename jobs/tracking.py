"""MLflow, through explicit run ids. Only the process that started a job writes to the store."""

import os
import platform
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from filelock import FileLock

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.storage import cache_folder, staged
from jobs.courier import Courier
from jobs.redaction import redacted
from jobs.systems import Recipe

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_OUT = Path("runs")
DATABASE = "mlflow.db"
_PACKAGES = ("corefgrid", "torch", "pytorch-lightning", "transformers", "ray", "mlflow")
_LONGEST_TAG = 5000
_MOMENT = 0.002  # seconds; MLflow's times are whole milliseconds

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # a Courier sits out longer outages
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")


@cache
def client(uri: str) -> "MlflowClient":
    from mlflow import MlflowClient

    return MlflowClient(uri)


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "corefgrid"


def store_uri(out: Path) -> str:
    local = f"sqlite:///{quote(str(out.resolve() / DATABASE))}"
    return os.environ.get("MLFLOW_TRACKING_URI") or local


def is_server(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def last_out() -> Path:
    """The output folder of the last run, if it is still there."""
    note = cache_folder() / "last-out"
    last = Path(note.read_text()) if note.is_file() else DEFAULT_OUT
    return last if (last / DATABASE).is_file() else DEFAULT_OUT


def existing_store_uri(out: Path | None) -> str:
    """The store under `out`, or without one the store that the last run went to."""
    out = out or last_out()
    if not (os.environ.get("MLFLOW_TRACKING_URI") or (out / DATABASE).is_file()):
        raise InputError("no runs here: train first, or give the runs' folder as --out", out)
    return store_uri(out)


def open_experiment(out: Path) -> tuple[str, str]:
    """The store's address and the experiment's id, both made if need be."""
    uri = store_uri(out)
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".lock"):  # two jobs must not both create the schema
        experiment = _experiment(uri, out)
    with suppress(OSError), staged(cache_folder() / "last-out") as draft:
        draft.write_text(str(out.resolve()))
    return uri, experiment


@dataclass(frozen=True)
class Run:
    uri: str
    experiment: str
    id: str
    courier: Courier = field(default_factory=Courier, compare=False, repr=False)
    """Inside `running` it makes the writes, so that an outage neither stops nor slows the job."""

    @classmethod
    def start(cls, out: Path, name: str) -> Self:
        """A top-level run, in `MLFLOW_TRACKING_URI` or else in a SQLite store under `out`."""
        uri, experiment = open_experiment(out)
        return cls(uri, experiment, client(uri).create_run(experiment, run_name=name).info.run_id)

    @classmethod
    def resume(cls, out: Path, run_id: str) -> Self | None:
        """That run, set running again. None if the store does not have it, or it was deleted."""
        from mlflow.exceptions import MlflowException

        uri, _ = open_experiment(out)
        try:
            found = client(uri).get_run(run_id)
            if found.info.lifecycle_stage == "deleted":
                return None
            client(uri).update_run(run_id, "RUNNING")
            if "failure" in found.data.tags:
                client(uri).delete_tag(run_id, "failure")
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise InputError(f"cannot use the MLflow store: {error.message}") from None
        return cls(uri, found.info.experiment_id, run_id)

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.uri, self.experiment, self.id)

    def child(self, name: str) -> "Run":
        tags = {"mlflow.parentRunId": self.id}
        run = client(self.uri).create_run(self.experiment, run_name=name, tags=tags)
        return Run(self.uri, self.experiment, run.info.run_id)

    def describe(self, recipe: Recipe, corpus: Corpus[Any], workers: int, **params: Any) -> None:
        """Record all that is needed to run it again. `params` replace the recipe's."""
        batch = workers * getattr(recipe.settings, "batch_size", 1)
        self.log(
            params={"preset": recipe.preset, "corpus": recipe.corpus, **recipe.flat()}
            | {"workers": workers, "effective_batch": batch, **params},
            tags={"corpus_fingerprint": corpus.fingerprint, **corpus.tags, **_versions()}
            | ({"stand_in": recipe.stand_in} if recipe.stand_in else {}),
        )
        for name, text in corpus.records.items():
            self.write(f"corpus/{name}", text)

    def log(
        self,
        metrics: Mapping[str, float] | None = None,
        step: int = 0,
        *,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
        when: float | None = None,
    ) -> None:
        """MLflow keeps one of two metrics that agree in everything, their time included."""
        from mlflow.entities import Metric, Param, RunTag

        now = int((when or time.time()) * 1000)
        self._send(
            "log_batch",
            [Metric(key, value, now, step) for key, value in (metrics or {}).items()],
            [Param(key, _text(value)) for key, value in (params or {}).items()],
            [RunTag(key, _text(value)) for key, value in (tags or {}).items()],
        )

    def log_best(
        self, metrics: Mapping[str, float], last_epoch: int, when: float | None = None
    ) -> None:
        """Make the best epoch's `dev/*` those in MLflow's table. `when` is the last epoch's time.

        The table has a metric's value at its highest step, and there the latest.
        """
        if metrics.get("dev/best_epoch") != last_epoch:
            dev = (key for key in metrics if key.startswith("dev/"))
            scores = {key: metrics[key] for key in dev if not key.startswith("dev/best_")}
            self.log(scores, last_epoch, when=(when or time.time()) + _MOMENT)

    def keep_file(self, path: Path, folder_name: str | None = None) -> None:
        """Log one file as an artifact, in the folder of that name."""
        self._send("log_artifact", str(path), folder_name)

    def keep(self, folder: Path, name: str | None = None) -> None:
        """Log a folder's files as artifacts, under `name`."""
        self._send("log_artifacts", str(folder), name)

    def keep_subfolders(self, folder: Path, *names: str) -> None:
        """Log those of them that exist, each under its own name."""
        for name in names:
            if (folder / name).is_dir():
                self.keep(folder / name, name)

    def write(self, name: str, text: str) -> None:
        self._send("log_text", redacted(text), name)

    def end(self, status: str = "FINISHED", cause: str = "") -> None:
        if cause:
            self.log(tags={"failure": cause})
        self._send("set_terminated", status)

    @contextmanager
    def running(self) -> Iterator[Self]:
        """End the run with the block, however that ends."""
        with self.courier.on_duty("The run there is incomplete; the files on disk are whole."):
            try:
                yield self
            except Exception as error:
                self.end("FAILED", describe_error(error))
                raise
            except BaseException:
                self.end("KILLED")
                raise
            self.end()

    def _send(self, method: str, *arguments: Any) -> None:
        self.courier.send(partial(getattr(client(self.uri), method), self.id, *arguments))


def describe_error(error: BaseException) -> str:
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return redacted(f"{kind}{error}")


def _text(value: Any) -> str:
    return redacted(str(value))[:_LONGEST_TAG]


def _experiment(uri: str, out: Path) -> str:
    from mlflow.exceptions import MlflowException

    name = experiment_name()
    try:
        found = client(uri).get_experiment_by_name(name)
        if found and found.lifecycle_stage == "deleted":
            raise InputError(
                f"the MLflow experiment {name!r} was deleted: restore it, or set"
                " MLFLOW_EXPERIMENT_NAME"
            )
        if found:
            return str(found.experiment_id)
        # A server decides where its artifacts go; a bare database would use the working folder.
        artifacts = None if is_server(uri) else (out.resolve() / "artifacts").as_uri()
        kind = {"mlflow.experimentKind": "custom_model_development"}  # not a GenAI experiment
        return str(client(uri).create_experiment(name, artifacts, kind))
    except MlflowException as error:
        raise InputError(f"cannot use the MLflow store: {error.message}") from None


@cache
def _versions() -> dict[str, str]:
    versions = {package: version(package) for package in _PACKAGES}
    return {
        f"version.{k}": v for k, v in (versions | {"python": platform.python_version()}).items()
    }
