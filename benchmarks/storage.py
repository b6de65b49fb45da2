"""The peak storage of the papers' search with SpanBERT-large, beside what `--estimate` gives.

    python -m benchmarks.storage [--at-once 8]

The real scheduler decides, and the epochs are made up. Every trial stores its weights after each
epoch, which is the worst case, and they count until its record no longer names them.
"""

import argparse
import random
from collections import deque
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import Mock

from jobs.cluster.storage import Storage
from jobs.console import messages
from jobs.presets import find_preset
from jobs.presets.span import GRID
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.trials.state import Header
from jobs.trials.trial import Trial
from jobs.trials.trial_states import TrialStates
from jobs.trials.uploads import Stored

MODEL, CHECKPOINT = 1_600_000_000, 4_800_000_000


class Tally:
    """Stands for a study's state, and keeps only the size of the files that each record names."""

    def __init__(self, folder: str, model: int, checkpoint: int) -> None:
        self.storage, self.header = Storage.at(folder) / "state", Header("")
        self.model, self.checkpoint, self.total = model, checkpoint, 0
        self._held: dict[Trial, int] = {}

    def save(self, trial: Trial) -> None:
        size = self.model * bool(trial.files) + self.checkpoint * bool(trial.checkpoint)
        self.total += size - self._held.get(trial, 0)
        self._held[trial] = size


def peak_storage(
    sweep: Sweep, curve: Callable[[Any, int], float], model: int, checkpoint: int, at_once: int
) -> tuple[int, int]:
    """Run a sweep to its end, and return its peak in bytes and the epochs that it trained."""
    running: deque[tuple[Trial, Any]] = deque()
    peak = epochs = 0
    with TemporaryDirectory() as folder:
        state: Any = Tally(folder, model, checkpoint)
        (states := TrialStates(sweep, state, Mock(out=folder, update=lambda _: None))).resume()
        while True:
            while len(running) < at_once:
                states.refill()
                if not states.waiting:
                    break
                states.on_start(trial := states.take())
                running.append((trial, sweep.recipe(trial).settings))
            if not running:
                return peak, epochs
            peak = max(
                peak, state.total + len(running) * (model + checkpoint)
            )  # all upload at once
            trial, settings = running.popleft()
            score = curve(settings, number := trial.reached + 1)
            metrics = {"dev/conll": score, "dev/best_conll": score, "dev/best_epoch": number}
            last = number == settings.epochs
            states.on_epoch(trial, Stored(number, metrics, True, last, "checkpoint", "best"))
            epochs += 1
            if not (trial.ended or trial.paused):
                running.append((trial, settings))


def made_up(settings: Any, epoch: int) -> float:
    """Return a score that rises to a point's own level, at a pace that its rate sets."""
    level = random.Random(str([getattr(settings, key) for key in GRID])).gauss(0.7, 0.02)
    return float(level * epoch / (epoch + 1e-4 / settings.task_lr))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--at-once", type=int, default=8, help="trials")
    at_once, messages.quiet = parser.parse_args().at_once, True
    grid = Grid.build(find_preset("spanbert-large-kbp"), GRID, corpus="sample")
    print("search                 peak GB  estimate     epochs  estimate")
    for name, design in {
        "--budget 100": Design(grid, budget=100),
        "--scheduler halving": Design(grid, "halving"),
    }.items():
        peak, epochs = peak_storage(Sweep(design, 1), made_up, MODEL, CHECKPOINT, at_once)
        expected = design.peak_storage(MODEL, CHECKPOINT, at_once)
        print(f"{name:20}{peak / 1e9:10.0f}{expected / 1e9:10.0f} {epochs:10,}{design.epochs:10,}")


if __name__ == "__main__":
    main()
