"""What a study leaves for `corefgrid table`: each row's trials, with their scores and counts."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from datamodules.document import Scoring
from datamodules.files.cache import digest
from jobs.runners.identity import stable_repr
from jobs.trials.study import Study, Trial

FORMAT_VERSION = 1
REPORTED = "results.json"


def key_digest(examples: Sequence[Any]) -> str:
    """Two systems can be tested against each other only if this is the same for both."""
    ways = (getattr(example, "scoring", Scoring()) for example in examples)
    scoring = sorted({(way.match, way.counts_singletons) for way in ways})
    return digest(stable_repr(list(examples)), scoring)[:16]


def reported(study: Study) -> dict[str, Any] | None:
    """None for a study that names no rows."""
    corpora = {id(corpus): corpus for corpus in map(study.corpus, study.trials)}

    @cache
    def key(corpus: int, split: str) -> str:
        return key_digest(corpora[corpus].split(split))

    def repeat(trial: Trial) -> dict[str, Any]:
        splits = ("dev", trial.scores, trial.dev_counts), ("test", trial.test, trial.test_counts)
        return {"trial": trial.key, "stand_ins": dict(study.recipe(trial).stand_ins)} | {
            split: {"scores": scores, "counts": counts, "key": key(id(study.corpus(trial)), split)}
            for split, scores, counts in splits
        }

    rows = [
        {
            "name": name,
            "system": study.recipe(trials[0]).system.name,
            "repeats": [repeat(trial) for trial in trials if trial.succeeded],
        }
        for name, trials in study.rows().items()
        if trials
    ]
    unfinished = sum(not trial.ended for trial in study.trials)
    stored = {"format_version": FORMAT_VERSION, "unfinished": unfinished, "rows": rows}
    return stored if rows else None
