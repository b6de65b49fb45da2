"""Where each study stands."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jobs.cluster.storage import Storage
from jobs.console import duration
from jobs.presets import SYSTEMS
from jobs.runners.stored import read_disposable, read_versioned, well_formed
from jobs.trials.lease import LEASE, live_holder
from jobs.trials.state import THREADS, read_trials
from jobs.trials.summary import FORMAT_VERSION, SUMMARY, summarise

_ADVICE = "delete this file: the next launch writes it again"


def statuses(studies: Sequence[Storage]) -> list[dict[str, Any]]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(status, studies))


def status(study: Storage) -> dict[str, Any]:
    running = bool(live_holder(study / LEASE))  # first: a driver writes its summary, then leaves
    file = study / SUMMARY
    stored = read_versioned(file, FORMAT_VERSION, _ADVICE) if read_disposable(file) else None
    with well_formed(file, _ADVICE):
        # A driver that was killed left a summary that is behind its records.
        is_current = stored and (running or stored["concluded"])
        summary = stored if stored and is_current else _from_records(study, stored)
        trials, left = summary["trials"], summary["seconds_left"]
        if running and left is not None:
            left = max(left - (file.age() or 0), 0)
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


def _from_records(study: Storage, last: Mapping[str, Any] | None) -> dict[str, Any]:
    """Summarise the records. Only the `last` summary knows of the trials that never started."""
    trials, labels = list(read_trials(study).values()), (last or {}).get("labels") or {}
    total = sum(last["trials"].values()) if last else len(trials)
    if last:  # the state may also hold the trials of other commands
        trials = [t for t in trials if (t.key in labels if labels else t.number <= total)]
    logged = {name for trial in trials for epoch in trial.history[-1:] for name in epoch["metrics"]}
    system = next((s for s in SYSTEMS.values() if f"dev/best_{s.objective}" in logged), None)
    direction = (system.objective, system.minimise) if system else ("", False)
    trials.sort(key=lambda trial: trial.number)
    summary = summarise(
        trials, (), lambda t: labels.get(t.key, f"trial {t.number or t.key}"), *direction
    )
    summary["trials"]["waiting"] += max(total - len(trials), 0)
    if last and last["best"] and summary["best"] and last["best"]["dev"] == summary["best"]["dev"]:
        summary["best"]["trial"] = last["best"]["trial"]
    ended = any(t.test for t in trials) or (bool(trials) and all(t.failure for t in trials))
    return summary | {"concluded": ended and not last, "seconds_left": None}
