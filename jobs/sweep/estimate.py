"""What a sweep will take, from a few steps of its cheapest and costliest points."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from statistics import fmean
from typing import Any

from rich.filesize import decimal

from jobs.cluster import capacity, connection
from jobs.cluster.capacity import TrialResources
from jobs.cluster.job_files import JobFiles
from jobs.console import duration, messages
from jobs.runners.timing import Timing
from jobs.sweep.design import MAX_TRIALS, Design, Scheduler
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.trials.launch import LaunchOptions
from jobs.trials.probes import probe as time_recipe

_CONTEXT_BYTES = 2 * 10**9  # of a GPU's memory, for a process's CUDA context and a margin
_MOST_PER_GPU = 3
# How often a trial resumes, on average. Under halving it is 1/2 + 1/4 + ...
_RESUMED_IN_HALVING, _RESUMED_IN_BUDGET = 1, 0.4


@dataclass(frozen=True)
class Probe:
    """One timed point."""

    settings: dict[str, Any]
    timing: Timing | None = None
    failure: str = ""


@dataclass(frozen=True)
class Cost:
    epochs: int
    hours: float
    storage: int
    """The peak storage, in bytes."""


@dataclass(frozen=True)
class Estimate:
    probes: Sequence[Probe]
    """The timed points, cheapest first. One that failed counts as the costliest."""
    share: TrialResources
    costs: dict[str, Cost]
    """Each scheduler's cost. Empty if no point could be timed."""
    problems: Sequence[str]

    @property
    def trials_per_gpu(self) -> int | None:
        """How many trials should share a GPU. One document a step leaves a fast one mostly idle."""
        timings = [probe.timing for probe in self.probes if probe.timing]
        if not (self.share.gpus and self.share.workers == 1 and len(timings) == len(self.probes)):
            return None
        fitting = min(t.gpu_memory // (t.memory + _CONTEXT_BYTES) for t in timings)
        return max(min(fitting, _MOST_PER_GPU), 1)

    def as_json(self) -> dict[str, Any]:
        timings = [probe.timing for probe in self.probes if probe.timing]
        return {
            **{name: asdict(cost) for name, cost in self.costs.items()},
            "peak_memory": max((timing.memory for timing in timings), default=None),
            "concurrent": self.share.concurrent,
            "trials_per_gpu": self.trials_per_gpu,
            "fits": not self.problems,
            "problems": list(self.problems),
            "points": [
                {"settings": probe.settings, "failure": probe.failure}
                | (asdict(probe.timing) | {"epoch": probe.timing.epoch} if probe.timing else {})
                for probe in self.probes
            ],
        }

    def lines(self, grid: Grid) -> Iterator[str]:
        names = {len(self.probes) - 1: "costliest", 0: "cheapest"} if self.probes[1:] else {}
        where = "of GPU memory" if self.share.gpus else "of memory"
        for place, probe in enumerate(self.probes):
            yield f"{names.get(place, 'timed')}: {grid.label(probe.settings) or grid.base.preset}"
            if timing := probe.timing:
                yield f"  {duration(timing.epoch)} an epoch, {decimal(timing.memory)} {where}"
        if self.costs:
            partly = ", from the points that ran" * any(probe.failure for probe in self.probes)
            yield f"With up to {self.share.concurrent} at once{partly}:"
        for name, cost in self.costs.items():
            hours = f"{cost.hours:,.2f} hours"
            hours += f" ({duration(3600 * cost.hours)})" * (cost.hours < 1)
            title = "full grid" if name == "grid" else name
            yield f"  {title}: {hours}, {cost.epochs:,} epochs, {decimal(cost.storage)} of storage"
        if (count := self.trials_per_gpu) and count != round(1 / self.share.gpus):
            yield (
                f"A GPU's memory holds {count} of the costliest point, and one seldom keeps it"
                f" busy: try --trials-per-gpu {count}, with a core for each"
            )
        yield from self.problems


def estimate(design: Design, options: LaunchOptions, workers: int = 1) -> Estimate:
    """Estimate a sweep's cost. Points are timed where a trial would run, with its resources."""
    from jobs.trials.preflight import wait_for_machines

    sweep = Sweep(design, workers)
    with connection.connected():
        share = wait_for_machines(options.plan(sweep))
        launching, job_files = time.monotonic() - options.launched, JobFiles.pack(sweep.paths())
        probes = [
            _probe(sweep, point, share, job_files, options.storage) for point in _corners(sweep)
        ]
        # Nodes that an autoscaler has yet to start bring their own memory.
        live, growing = capacity.live_nodes(), len(capacity.possible_nodes()) > 1
        memory = sum(n.get("memory", 0) + n.get("object_store_memory", 0) for n in live)
    probes.sort(key=lambda probe: probe.timing.epoch if probe.timing else math.inf)
    timings = [probe.timing for probe in probes if probe.timing]
    problems = [_problem(sweep.grid, probe) for probe in probes if probe.failure]
    if timings and not (share.gpus or growing):
        problems += _too_many(max(timing.memory for timing in timings) * workers, memory, share)
    costs = _costs(sweep, share, timings, launching) if timings else {}
    return Estimate(probes, share, costs, problems)


def _corners(sweep: Sweep) -> list[dict[str, Any]]:
    """Return the points to time: all numbers cheap, and all costly, with each value of text."""
    if sweep.design.ablations:
        return sweep.design.points()
    savings = sweep.common.settings.named(memory="saves")
    axes = {k: sorted(values, reverse=k in savings) for k, values in sweep.grid.axes.items()}
    texts = {key: values for key, values in axes.items() if isinstance(values[0], str)}
    points = (
        {key: values[end] for key, values in axes.items()}
        | {key: values[min(at, len(values) - 1)] for key, values in texts.items()}
        for at in range(max(map(len, texts.values()), default=1))
        for end in (0, -1)
    )
    return list({str(point): point for point in points}.values())


def _probe(
    sweep: Sweep, point: dict[str, Any], share: TrialResources, files: JobFiles, storage: str | None
) -> Probe:
    messages.print(f"Timing {sweep.grid.label(point) or sweep.grid.base.preset}")
    found = time_recipe(
        sweep.grid.recipe(point), sweep.corpus(sweep.trials[0]), share, files, storage
    )
    return Probe(point, failure=found) if isinstance(found, str) else Probe(point, found)


def _problem(grid: Grid, probe: Probe) -> str:
    verdict = "will not fit" if probe.failure.startswith("out of memory") else "will fail"
    return f"The point {grid.label(probe.settings) or grid.base.preset} {verdict}: {probe.failure}"


def _too_many(peak: int, memory: float, share: TrialResources) -> list[str]:
    room = int(memory // peak)
    if room >= share.concurrent:
        return []
    advice = f"give --max-concurrent {room}" if room else "give it a larger machine"
    return [
        f"The costliest point will not fit: {share.concurrent} at once take"
        f" {decimal(peak * share.concurrent)}, and Ray has {decimal(int(memory))}: {advice}"
    ]


def _costs(
    sweep: Sweep, share: TrialResources, timings: Sequence[Timing], launching: float
) -> dict[str, Cost]:
    """Return each scheduler's cost, if a trial costs the timed points' mean in every epoch."""
    corpus, columns = sweep.corpus(sweep.trials[0]), zip(*map(astuple, timings), strict=True)
    own, at_once = sweep.design, share.concurrent
    mean = Timing(*map(fmean, columns))  # type: ignore[arg-type]
    designs = {"budget": own} if own.budget else {}
    if not (own.budget and (own.grid.ranges or len(own.grid) * own.seeds > MAX_TRIALS)):
        schedulers: list[Scheduler] = ["grid"] if own.ablations else ["grid", "halving"]
        designs |= {name: replace(own, scheduler=name, budget=None) for name in schedulers}
    test = mean.start + mean.scoring * len(corpus.split("test")) / len(corpus.split("dev"))
    # The driver and the first workers import the same, one after the other.
    fixed = launching + 2 * mean.imports + len(own if own.ablations else own.repeats) * test
    longest = max(sweep.grid.axes.get("epochs", [sweep.common.settings.epochs]))
    attempt = mean.start + mean.upload

    def cost(design: Design) -> Cost:
        trials = len(design)
        seconds = design.epochs * mean.epoch + trials * attempt
        if design.pauses:
            resumed = trials * (_RESUMED_IN_BUDGET if design.budget else _RESUMED_IN_HALVING)
            seconds = (seconds + resumed * (attempt + mean.download)) / at_once
        else:
            seconds *= math.ceil(trials / at_once) / trials
        hours = (fixed + max(seconds, longest * mean.epoch + attempt)) / 3600
        sizes = max(t.model for t in timings), max(t.checkpoint for t in timings)
        return Cost(design.epochs, hours, design.peak_storage(*sizes, at_once))

    return {name: cost(design) for name, design in designs.items()}
