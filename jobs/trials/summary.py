"""How far a study is, in a few lines that are quick to read however many trials it has."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from jobs.trials.giving_up import cause_of
from jobs.trials.trial import Trial

FORMAT_VERSION = 1
SUMMARY = "status.json"
_MOST_SHOWN = 20


def summarise(
    trials: Sequence[Trial],
    running: Collection[Trial],
    label: Callable[[Trial], str],
    objective: str,
    minimise: bool,
) -> dict[str, Any]:
    """Count the trials, and find the best. A paused or interrupted one counts as waiting."""
    failed = [trial for trial in trials if trial.failure]
    finished = sum(trial.ended for trial in trials) - len(failed)
    active = [trial for trial in running if not trial.ended]

    metric = f"dev/best_{objective}"

    def score(trial: Trial) -> float:
        return float(trial.history[-1]["metrics"][metric])

    # The rows of a paper's table may have other objectives, which do not compare.
    scored = (
        t for t in trials if t.history and metric in t.history[-1]["metrics"] and not t.failure
    )
    best = (min if minimise else max)(scored, key=score, default=None)
    return {
        "trials": {
            "finished": finished,
            "running": len(active),
            "failed": len(failed),
            "waiting": len(trials) - finished - len(active) - len(failed),
        },
        "best": best
        and {
            "trial": label(best),
            "settings": best.point,
            "objective": objective,
            "dev": score(best),
            "test": best.test.get(objective),
        },
        "failures": _by_cause(failed, label),
    }


def _by_cause(failed: Iterable[Trial], label: Callable[[Trial], str]) -> list[dict[str, Any]]:
    """Group the failed trials by cause, the commonest first."""
    groups = defaultdict(list)
    for trial in failed:
        groups[cause_of(trial.failure)].append(trial)
    return [
        {"cause": group[0].failure, "count": len(group), "trials": [*map(label, group[:5])]}
        for group in sorted(groups.values(), key=len, reverse=True)[:_MOST_SHOWN]
    ]
