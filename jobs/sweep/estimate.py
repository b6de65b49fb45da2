"""What a sweep will take, from a few steps of its cheapest and costliest points."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

from rich.filesize import decimal

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from jobs.cluster import capacity, connection
from jobs.cluster.devices import UnfitNode, confine
from jobs.cluster.job_files import JobFiles
from jobs.cluster.ray_internals import is_dead_worker
from jobs.cluster.workers import run_distributed
from jobs.console import duration, messages
from jobs.runners.memory import is_out_of_memory, memory_advice
from jobs.runners.timing import Timing, timed
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.sweep.study import Sweep
from jobs.systems import Recipe
from jobs.trials.launch import LaunchOptions

_PAUSES = 2  # a trial has about this many attempts under halving: 1 + 1/2 + 1/4 + ...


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
    share: capacity.TrialResources
    costs: dict[str, Cost]
    """Each scheduler's cost. Empty if no point could be timed."""
    problems: Sequence[str]

    def as_json(self) -> dict[str, Any]:
        timings = [probe.timing for probe in self.probes if probe.timing]
        return {
            **{name: asdict(cost) for name, cost in self.costs.items()},
            "peak_memory": max((timing.memory for timing in timings), default=None),
            "concurrent": self.share.concurrent,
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
        yield from self.problems


def estimate(design: Design, options: LaunchOptions, workers: int = 1) -> Estimate:
    """Estimate a sweep's cost. Points are timed where a trial would run, with its resources."""
    from jobs.trials.preflight import wait_for_machines

    sweep = Sweep(design, workers)
    most = min(len(sweep.trials), options.max_concurrent or len(sweep.trials))
    usual = sweep.system.trials_per_gpu
    with connection.connected():
        share = wait_for_machines(
            partial(capacity.share, workers, most, options.trials_per_gpu, usual)
        )
        launching, job_files = time.monotonic() - options.launched, JobFiles.pack(sweep.paths())
        probes = [_probe(sweep, point, share, job_files) for point in _corners(sweep)]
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
    sweep: Sweep, point: dict[str, Any], share: capacity.TrialResources, files: JobFiles
) -> Probe:
    import ray
    from ray.exceptions import RayActorError, WorkerCrashedError

    messages.print(f"Timing {sweep.grid.label(point) or sweep.grid.base.preset}")
    recipe, corpus = sweep.grid.recipe(point), sweep.corpus(sweep.trials[0])
    work = partial(_on_worker, recipe, corpus, share, files)
    try:
        if share.workers > 1:
            return Probe(point, run_distributed(work, share, lambda _: None, files))
        alone = ray.remote(num_cpus=share.cpus, num_gpus=share.gpus, max_calls=1, max_retries=0)
        task: Any = alone(_on_worker)
        return Probe(point, ray.get(task.remote(*work.args, None)))
    except Exception as error:
        cause = getattr(error, "cause", None) or error
        if is_out_of_memory(f"{type(cause).__name__}: {cause}"):
            return Probe(point, failure=memory_advice(recipe.settings))
        if isinstance(cause, WorkerCrashedError | RayActorError) or is_dead_worker(cause):
            return Probe(point, failure="its worker died, perhaps for lack of memory")
        if isinstance(cause, UnfitNode) or not isinstance(cause, InputError):
            raise cause from None
        return Probe(point, failure=str(cause))


def _on_worker(
    recipe: Recipe, corpus: Corpus[Any], share: capacity.TrialResources, files: JobFiles, _: object
) -> Timing:
    files.unpack()
    began = time.monotonic()
    confine(share)
    recipe.system.resolver_class  # noqa: B018 - imports it
    imports = time.monotonic() - began
    return replace(timed(recipe, corpus, share.workers), imports=imports)


def _problem(grid: Grid, probe: Probe) -> str:
    verdict = "will not fit" if probe.failure.startswith("out of memory") else "will fail"
    return f"The point {grid.label(probe.settings) or grid.base.preset} {verdict}: {probe.failure}"


def _too_many(peak: int, memory: float, share: capacity.TrialResources) -> list[str]:
    room = int(memory // peak)
    if room >= share.concurrent:
        return []
    advice = f"give --max-concurrent {room}" if room else "give it a larger machine"
    return [
        f"The costliest point will not fit: {share.concurrent} at once take"
        f" {decimal(peak * share.concurrent)}, and Ray has {decimal(int(memory))}: {advice}"
    ]


def _costs(
    sweep: Sweep, share: capacity.TrialResources, timings: Sequence[Timing], launching: float
) -> dict[str, Cost]:
    """Return each scheduler's cost, if a trial costs the timed points' mean in every epoch."""
    design, trials, repeats = sweep.design, len(sweep.trials), len(sweep.design.repeats)
    usual = fmean(sweep.grid.axes.get("epochs", [sweep.common.settings.epochs]))
    each = [trial.point.get("epochs", usual) for trial in sweep.trials]
    corpus, means = (
        sweep.corpus(sweep.trials[0]),
        map(fmean, zip(*map(astuple, timings), strict=True)),
    )
    mean = Timing(*means)  # type: ignore[arg-type]
    tested = trials if design.ablations else repeats
    test = mean.start + mean.scoring * len(corpus.split("test")) / len(corpus.split("dev"))
    # The driver and the first workers import the same, one after the other.
    fixed = launching + 2 * mean.imports + tested * test
    kept = (trials if design.ablations else min(design.keep * repeats, trials)) * mean.model
    unfinished = mean.checkpoint + mean.model

    def busy(epochs: float, attempts: int) -> float:
        return epochs * mean.epoch + attempts * mean.start

    at_once, alone = share.concurrent, busy(max(each), 1)
    waves = math.ceil(trials / at_once) / trials
    # While an epoch is uploaded, the one before it is still there.
    full = max(busy(sum(each), trials) * waves, alone), kept + 2 * at_once * unfinished
    costs = {"grid": Cost(round(sum(each)), (fixed + full[0]) / 3600, round(full[1]))}
    if not design.ablations:
        epochs = design.halving_share * sum(each)
        seconds = max(busy(epochs, _PAUSES * trials) / at_once, alone)
        stored = round((trials + at_once) * unfinished)
        costs["halving"] = Cost(round(epochs), (fixed + seconds) / 3600, stored)
    return costs
