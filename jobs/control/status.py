"""Where each study stands."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from datamodules.errors import InputError
from jobs.cluster.storage import Storage
from jobs.console import duration
from jobs.control.studies import THREADS, read_versioned, started_trials
from jobs.presets import SYSTEMS
from jobs.trials.lease import LEASE, live_holder
from jobs.trials.summary import FORMAT_VERSION, SUMMARY, summarise


def statuses(studies: Sequence[Storage]) -> list[dict[str, Any]]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(status, studies))


def status(study: Storage) -> dict[str, Any]:
    running = bool(live_holder(study / LEASE))  # first: a driver writes its summary, then leaves
    stored = read_versioned(study / SUMMARY, FORMAT_VERSION)
    try:
        summary = stored or _from_records(study)
        trials, left = summary["trials"], summary["seconds_left"]
        if not running:
            trials |= {"running": 0, "waiting": trials["waiting"] + trials["running"]}
        elif left is not None:
            left = max(left - ((study / SUMMARY).age() or 0), 0)
        finished = summary["concluded"] and not trials["waiting"]
        return {
            "name": study.name,
            "storage": study.uri,
            "state": "running" if running else "finished" if finished else "interrupted",
            "trials": trials,
            "all_counted": stored is not None,
            "best": summary["best"],
            "failures": summary["failures"],
            "seconds_left": left if running else None,
        }
    except (KeyError, TypeError) as error:
        raise InputError(f"a missing or malformed entry: {error}", study.uri) from None


def lines(found: Mapping[str, Any]) -> Iterator[str]:
    trials, best, left = found["trials"], found["best"], found["seconds_left"]
    time_left = "" if left is None else f", about {duration(left)} left"
    yield f"{found['name']}: {found['state']}{time_left}"
    yield "  trials: " + ", ".join(f"{count:,} {state}" for state, count in trials.items())
    if not found["all_counted"]:
        yield "  It has no summary, so trials that have yet to start are not counted."
    if best:
        test = "" if best["test"] is None else f", test {best['test']:.4f}"
        yield f"  best: {best['trial']}, {best['objective']} on dev {best['dev']:.4f}{test}"
        if best["settings"]:
            yield "    " + " ".join(f"{key}={value}" for key, value in best["settings"].items())
    for failure in found["failures"]:
        more = ", ..." * (failure["count"] > len(failure["trials"]))
        yield f"  {failure['count']:,} failed ({', '.join(failure['trials'])}{more}):"
        yield f"    {failure['cause']}"


def _from_records(study: Storage) -> dict[str, Any]:
    """For state from before there were summaries. It does not say how many trials there are."""
    trials = started_trials(study)
    logged = {name for trial in trials for epoch in trial.history[:1] for name in epoch["metrics"]}
    system = next((s for s in SYSTEMS.values() if f"dev/best_{s.objective}" in logged), None)
    direction = (system.objective, system.minimise) if system else ("", False)
    summary = summarise(
        trials, trials, lambda trial: f"trial {trial.number or trial.key}", *direction
    )
    concluded = any(t.test for t in trials) or (bool(trials) and all(t.failure for t in trials))
    return summary | {"concluded": concluded, "seconds_left": None}
