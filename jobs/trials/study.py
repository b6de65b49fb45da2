"""What is to be trained."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

from datamodules.corpus import Corpus
from jobs.events import Epoch
from jobs.runners.identity import by_content
from jobs.systems import Recipe
from jobs.tracking.run import Run


@dataclass(eq=False, kw_only=True)
class Record:
    """A trial's progress, as the state stores it."""

    started: float = 0.0
    history: tuple[dict[str, Any], ...] = ()
    """For each epoch, its `time`, its `metrics` and, in later releases, its `device`."""
    checkpoint: str = ""
    """Names the folder that holds the last epoch's checkpoint."""
    files: str = ""
    """Names the folder that holds the best epoch's model and predictions."""
    ended: bool = False
    stopped_early: bool = False
    failure: str = ""
    details: str = ""
    test: dict[str, float] = field(default_factory=dict)
    dev_counts: str = field(default="", repr=False, metadata={"optional": True})
    """At the best epoch: see `jobs.runners.dev_counts`. Records of earlier releases have none."""
    test_counts: str = field(default="", repr=False, metadata={"optional": True})
    """As `dev_counts`, once it is scored on test."""
    provenance: dict[str, str] = field(default_factory=dict, metadata={"optional": True})
    """Of its latest attempt: see `jobs.runners.provenance`."""
    identity: str = field(default="", metadata={"optional": True})
    """See `Study.identity`."""
    reused_from: str = field(default="", metadata={"optional": True})
    """The study that trained it, or its first epochs, if that is another."""


Records = Mapping[str, Mapping[str, Any]]
"""A study's records as they are stored, by their trials' keys."""


@dataclass(eq=False)
class Trial(Record):
    number: int
    point: dict[str, Any]
    run: Run | None = None
    """None until MLflow has heard of it."""
    _: KW_ONLY
    key: str = ""
    """Its name in storage, which follows from its settings."""
    running: bool = False
    pause_at: int = 0
    """The epoch after which it waits for the study's next round. 0 for none."""
    trained: bool = False
    """Whether it ended an epoch in this launch."""
    untested: str = ""
    """Why this launch could not score it on test."""

    @property
    def epochs(self) -> int:
        return len(self.history)

    @property
    def succeeded(self) -> bool:
        return self.ended and not self.failure

    @property
    def paused(self) -> bool:
        return not self.ended and 0 < self.pause_at <= self.epochs

    @property
    def best(self) -> Epoch | None:
        if not self.history:
            return None
        number = int(self.history[-1]["metrics"]["dev/best_epoch"])
        return Epoch(number, self.history[number - 1]["metrics"], best=True)

    @property
    def scores(self) -> dict[str, float]:
        """On dev, at the best epoch."""
        metrics = self.best.metrics if self.best else {}
        return {k.removeprefix("dev/"): v for k, v in metrics.items() if k.startswith("dev/")}

    def start_anew(self) -> None:
        blank = Record(started=self.started, provenance=self.provenance, identity=self.identity)
        for spec in fields(Record):
            setattr(self, spec.name, getattr(blank, spec.name))

    def as_json(self) -> dict[str, Any]:
        return {"trial": self.number, "run": self.run and self.run.id, "settings": self.point} | (
            {"failure": self.failure} if self.failure else {"dev": self.scores}
        )


@dataclass(frozen=True)
class Round:
    """What a study wants trained next. Each launch goes through all its rounds from the first."""

    goals: Mapping[Trial, int]
    """Each trial's `pause_at`. One that has got that far, or has ended, is left as it is."""
    stopped: Sequence[Trial] = ()
    """Paused trials that are to end. They keep their checkpoints, in case they are wanted later."""
    revives: bool = True
    """Whether a trial that was stopped short of its goal resumes."""
    anew: bool = False
    """Whether the trials are trained again, as their models are wanted and gone."""
    awaited: bool = True
    """Whether the next round waits for the results of this one, and of all before it."""


class Study(ABC):
    name: str
    """Of its folder and its parent run. A study finds the state that one of its name left."""
    trials: Sequence[Trial]
    workers: int
    start_anew = "--name"
    """The option that gives a study another state."""
    one_system = False
    """Whether what fails all of its first trials would fail the rest."""

    @abstractmethod
    def recipe(self, trial: Trial) -> Recipe:
        """Asked for when the trial starts, so that a large grid costs nothing beforehand."""

    @abstractmethod
    def corpus(self, trial: Trial) -> Corpus[Any]:
        """With its test split, which a trial is never shown."""

    @abstractmethod
    def title(self, trial: Trial) -> str:
        """Of its run."""

    @abstractmethod
    def paths(self) -> Iterable[str]:
        """The local files and folders that any trial's settings name."""

    @abstractmethod
    def describe(self, parent: Run) -> None:
        """Log the parent run's parameters."""

    def recipes(self, trials: Iterable[Trial]) -> list[Recipe]:
        """A few of theirs, which between them have every value that a setting takes."""
        by_value = {item: trial for trial in trials for item in trial.point.items() or [None]}
        return [self.recipe(trial) for trial in dict.fromkeys(by_value.values())]

    def settings(self) -> dict[str, str]:
        """The values that a later launch must have too. A study's name leaves defaults out."""
        each = [by_content(recipe.settings) for recipe in self.recipes(self.trials)]
        return {key: ", ".join(sorted({str(one[key]) for one in each})) for key in each[0]}

    def label(self, trial: Trial) -> str:
        """In lines of progress."""
        return f"trial {trial.number}"

    def summarise(self, parent: Run) -> None:
        """Log the results so far."""
        return

    def tags(self) -> Mapping[Trial, Mapping[str, str]]:
        """For the trials' runs: what depends on other trials, and is renewed with the summary."""
        return {}

    def rows(self) -> Mapping[str, Sequence[Trial]]:
        """For `corefgrid table`: each system to report, the baseline first, and its repeats."""
        return {}

    def restore(self, records: Callable[[], Records]) -> None:
        """Give the trials that an earlier launch chose their points and keys."""
        return

    def rounds(self) -> Iterator[Round]:
        yield Round(dict.fromkeys(self.trials, 0))

    def identity(self, trial: Trial) -> str:
        """The same, in any study, for trials that may stand for each other."""
        return ""

    def may_reuse(self, name: str) -> bool:
        """Whether the study of that name may hold trials of this one."""
        return False

    def identities(self, name: str, records: Records) -> dict[str, str]:
        """By key, of that study's trials."""
        return {
            key: record["identity"] for key, record in records.items() if record.get("identity")
        }

    def epochs_left(self) -> float:
        """For the time left. Asked after each epoch, so a large study must answer cheaply."""
        return sum(self.recipe(t).settings.epochs - t.epochs for t in self.trials if not t.ended)

    def stops(self, trial: Trial, epoch: int) -> bool:
        """Asked once about each epoch, those of an earlier launch included."""
        return False

    def spare(self, ended: Trial) -> Iterable[Trial]:
        """The trials whose models can no longer be wanted, now that this one has ended."""
        return ()
