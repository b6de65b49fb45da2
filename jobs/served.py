"""A saved model as an MLflow model, for `mlflow.pyfunc.load_model` and `mlflow models serve`."""

import re
import shutil
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.gap_example import Label
from jobs.cluster.storage import scratch
from jobs.models import Model


def save_served(model: Path, target: Path) -> None:
    """Write an MLflow model that holds the model's files and names this module, with no pickle."""
    import mlflow.pyfunc

    # Not corefgrid itself: a package index may know another project by that name.
    needed = [
        re.split(r"[^\w.-]", r)[0] for r in requires("corefgrid") or () if "extra ==" not in r
    ]
    mlflow.pyfunc.save_model(
        target,
        loader_module=__name__,
        data_path=str(model),
        pip_requirements=[f"{package}=={version(package).split('+')[0]}" for package in needed],
    )
    for hidden in sorted(target.rglob(".*"), reverse=True):
        shutil.rmtree(hidden) if hidden.is_dir() else hidden.unlink()


class _Chains:
    def __init__(self, model: Model) -> None:
        from jobs.runners.predictor import Predictor
        from lightning_modules.windowing import Windowing

        self.predictor = Predictor(model, Windowing())

    def predict(self, texts: Any, params: Any = None) -> list[dict[str, Any]]:
        """Resolve a text, a list of them, or a table with a column `text`."""
        if hasattr(texts, "columns") or isinstance(texts, dict):
            columns = list(texts)
            if "text" not in columns and len(columns) != 1:
                raise InputError("the table needs a column named text")
            texts = texts["text" if "text" in columns else columns[0]]
        if hasattr(texts, "tolist"):  # MLflow's server makes an array even of one string
            texts = texts.tolist()
        passages = self.predictor.resolve([texts] if isinstance(texts, str) else texts)
        return [passage.as_json() for passage in passages]


class _Gap:
    def __init__(self, model: Model) -> None:
        self.model = model

    def predict(self, table: Any, params: Any = None) -> list[dict[str, Any]]:
        """Answer a table with GAP's columns, which is checked as a file of them would be."""
        import pandas

        from jobs.runners.loops import resolve

        with scratch() as folder:
            pandas.DataFrame(table).to_csv(folder / "input.tsv", sep="\t", index=False)
            examples = self.model.recipe.system.task.read(folder / "input.tsv")
        corpus = Corpus("input", {"test": examples}, fingerprint="")
        answers = resolve(self.model, corpus, "test", lambda event: None)
        return [
            {"id": example.id, "label": answer.label.name}
            | dict(zip((label.name for label in Label), answer.probabilities or (), strict=False))
            for example, answer in zip(examples, answers, strict=True)
        ]


def _load_pyfunc(folder: str) -> _Chains | _Gap:
    """Load a model for MLflow. Logged models name this function, so it must not move."""
    model = Model.open(Path(folder))
    return _Chains(model) if model.recipe.system.task.finds_chains else _Gap(model)
