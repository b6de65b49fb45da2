"""What differs between resolving chains and classifying GAP's pronouns, outside the models."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol

from rich.console import RenderableType

from datamodules.corpus import Corpus

_TASKS = {"chains": "jobs.tasks.chains:ChainTask", "gap": "jobs.tasks.gap:GapTask"}


class Scores(Protocol):
    def as_json(self) -> dict[str, Any]:
        """What `--json` prints."""

    def flat(self) -> dict[str, float]:
        """What MLflow logs, under the names that the task's torchmetric gives."""


class Task(ABC):
    """A task's module imports no torch, so that settings are checked at once."""

    options: ClassVar[Any]
    """The defaults, as a frozen dataclass, of the `--set` keys that say how a corpus is read."""
    suffix: ClassVar[str]
    """Of the predictions that a run keeps."""
    headline: ClassVar[tuple[str, ...]]
    """The flat scores that progress lines and rankings show."""

    @abstractmethod
    def load_corpus(self, source: str, options: Any) -> Corpus[Any]:
        """The corpus with that name, or in that folder."""

    @abstractmethod
    def read(self, path: Path) -> Sequence[Any]:
        """Examples to predict on."""

    @abstractmethod
    def check_output(self, path: Path) -> None:
        """Refuse, before any long work, a path that `write` would refuse."""

    @abstractmethod
    def write(self, examples: Sequence[Any], predictions: Sequence[Any], path: Path) -> None:
        """Predictions in the format that the suffix names."""

    @abstractmethod
    def score(self, examples: Sequence[Any], predictions: Sequence[Any]) -> Scores:
        """Exact scores."""

    @abstractmethod
    def table(self, scores: Any) -> RenderableType:
        """Those scores for people."""

    def report(
        self,
        examples: Sequence[Any],
        predictions: Sequence[Any],
        model: Path,
        folder: Path,
        title: str,
    ) -> None:
        """Write whatever else a scored run keeps as artifacts, such as an analysis, in `folder`.

        `title` names the model, the corpus and the split.
        """
        return


def find_task(name: str) -> Task:
    task: Task = resolve_name(_TASKS[name])()
    return task
