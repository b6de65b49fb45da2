"""A set of trials that one launch trains, and the rounds in which it trains them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from datamodules.corpus import Corpus
from jobs.cluster.job_files import local_paths
from jobs.runners.spec import TrainingSpec
from jobs.systems import Recipe
from jobs.tracking.run import Run
from jobs.trials.sweep_spec import SweepSpec
from jobs.trials.trial import Status, Trial


@dataclass(frozen=True)
class Holding:
    """Which paused trials keep their weights. Any other that goes on is trained from the start."""

    count: int
    merit: Callable[[Trial], Any]
    """Gives anything that sorts from worse to better, or None while a trial cannot be judged."""


@dataclass(frozen=True)
class Round:
    """What a study wants trained next. Each launch goes through all its rounds from the first."""

    goals: Mapping[Trial, int]
    """Each trial's `pause_at`. One that has got that far, or has ended, is left as it is."""
    stopped: Sequence[Trial] = ()
    """Paused trials that are to end."""
    stopped_keep_weights: bool = False
    """Whether those keep their checkpoints, for a later launch that may go further."""
    holding: Holding | None = None
    """None lets every paused trial keep its weights."""
    revives: bool = True
    """Whether a trial that was stopped short of its goal resumes."""
    anew: bool = False
    """Whether the trials are trained again, as their models are wanted and gone."""
    awaited: bool = True
    """Whether the next round waits for the results of this one, and of all before it."""

    def needs(self, trial: Trial) -> bool:
        """Return whether one of its trials has epochs to train."""
        short = not 0 < self.goals[trial] <= trial.epochs
        if trial.status is Status.STOPPED and not self.anew:
            return short and self.revives
        return self.anew or (short and not trial.ended)


class Study(ABC):
    """The trials of a sweep, or of a paper's table."""

    name: str
    """The name of its folder and its parent run."""
    trials: Sequence[Trial]
    workers: int
    sweep_spec: SweepSpec | None = None
    """What finds a sweep's state. A table has none: all of its commands share one state."""
    start_anew: str
    """The advice on how to train it again from nothing."""

    @abstractmethod
    def recipe(self, trial: Trial) -> Recipe:
        """Make a trial's recipe. It is made on demand, so a large grid costs nothing beforehand."""

    @abstractmethod
    def recipes(self) -> list[Recipe]:
        """Return a few recipes that between them name every file and Hub model of any trial."""

    @abstractmethod
    def corpus(self, trial: Trial) -> Corpus[Any]:
        """Return a trial's corpus, with the test split that its worker is never sent."""

    @abstractmethod
    def title(self, trial: Trial) -> str:
        """Return the name of a trial's run."""

    @abstractmethod
    def label(self, trial: Trial) -> str:
        """Return a trial's name in lines of progress."""

    @abstractmethod
    def describe(self, parent: Run) -> None:
        """Log the parent run's parameters."""

    @abstractmethod
    def restore(self, stored: Mapping[str, Trial]) -> None:
        """Give trials the keys and points that an earlier launch chose. `stored` is by key."""

    def spec(self, trial: Trial) -> TrainingSpec:
        """Return what this launch would train for a trial."""
        return TrainingSpec.of(self.recipe(trial), self.corpus(trial), self.workers)

    def paths(self) -> set[str]:
        """Return the local files and folders that any trial's settings name."""
        return {path for one in self.recipes() for path in local_paths(one.settings).values()}

    def summarise(self, parent: Run) -> None:
        """Log the results so far."""
        return

    def tags(self) -> Mapping[Trial, Mapping[str, str]]:
        """Return the tags that depend on other trials, and so are renewed with the summary."""
        return {}

    def rows(self) -> Mapping[str, Sequence[Trial]]:
        """Return each system to report with its repeats, the baseline first."""
        return {}

    def rounds(self) -> Iterator[Round]:
        yield Round(dict.fromkeys(self.trials, 0))

    def epochs_left(self) -> float:
        """Estimate the epochs that are left. It is asked after each one, so it must be cheap."""
        return sum(self.recipe(t).settings.epochs - t.epochs for t in self.trials if not t.ended)

    def stops(self, trial: Trial, epoch: int) -> bool:
        """Return whether a trial ends here. It is asked once an epoch, earlier launches' too."""
        return False

    def stopping_epochs(self, trial: Trial) -> Collection[int]:
        """Return the epochs at which `stops` may end a trial."""
        return ()

    def peak_storage(self, model: int, checkpoint: int, at_once: int) -> int:
        """Return the most bytes that the state will hold, given those of one trial's files."""
        return len(self.trials) * model + 2 * min(at_once, len(self.trials)) * checkpoint

    def models_to_delete(self, ended: Trial) -> Iterable[Trial]:
        """Return the trials whose models can no longer be wanted, now that this one has ended."""
        return ()
