"""The CPU time of `corefgrid compare` and of a leaderboard: `python -m benchmarks.compare`.

LitBank and GAP are downloaded if they are not under $COREFGRID_DATA.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.scoring import MEASURE
from benchmarks.simulated import GAP_HEADER, flawed
from datamodules.corpora import load_corpus
from datamodules.corpora.gap import GapOptions, load_gap
from datamodules.formats import write_documents
from datamodules.formats.gap import write_answers
from datamodules.gap_example import GapAnswer, GapExample
from jobs.presets import find_preset
from jobs.runners.dev_counts import packed_counts
from jobs.scoring.compare import Comparison, Tallies
from jobs.sweep.results import Point
from jobs.sweep.standings import Judge
from jobs.trials.trial import Trial
from lightning_modules.metrics.chains import ChainScores, score_document
from lightning_modules.metrics.tallies import chain_metrics, chain_tally

RESAMPLES, LOOPED, EXAMPLES, TRIALS = 10_000, 500, 100_000, 4320


def plain_loop(pairs: Sequence[tuple[ChainScores, ChainScores]], resamples: int) -> None:
    """Make the same swaps and resamples of the same counts, one at a time."""
    for _ in range(resamples):
        swapped = [pair[::-1] if random.getrandbits(1) else pair for pair in pairs]
        for sample in (swapped, random.choices(pairs, k=len(pairs))):
            for system in zip(*sample, strict=True):
                sum(system, ChainScores()).flat()


def command(title: str, *arguments: object) -> None:
    line = [sys.executable, "-m", "jobs.cli", "compare", "--json", *map(str, arguments)]
    output = subprocess.check_output([sys.executable, "-c", MEASURE, *line], text=True)
    seconds, megabytes = map(float, output.splitlines()[-1].split())
    print(f"{title:56}{seconds:6.2f} s {megabytes:5.0f} MB")


def chains(folder: Path) -> None:
    keys = [document for split in load_corpus("litbank").splits.values() for document in split]
    rng = random.Random(0)
    first, second = ([flawed(key, 0.1, rng) for key in keys] for _ in range(2))
    tallies = Tallies(chain_tally(keys, first), chain_tally(keys, second), chain_metrics, "")
    pairs = [
        (score_document(key, ours), score_document(key, theirs))
        for key, ours, theirs in zip(keys, first, second, strict=True)
    ]
    started = time.process_time()
    Comparison(tallies, RESAMPLES, 0.95, 0)
    fast = time.process_time() - started
    plain_loop(pairs, LOOPED)
    slow = (time.process_time() - started - fast) * RESAMPLES / LOOPED
    print(f"{f'{RESAMPLES:,} resamples of {len(keys)} documents':56}{fast:6.2f} s")
    print(f"{f'  as a plain loop, scaled from {LOOPED}':56}{slow:6.2f} s {slow / fast:5.0f} times")
    paths = [folder / f"{name}.conll" for name in ("key", "first", "second")]
    for documents, path in zip((keys, first, second), paths, strict=True):
        write_documents(documents, path)
    command("  the whole command", *paths)
    command("  the whole command, with a million resamples", *paths, "--resamples", 10**6)


def random_answers(count: int) -> list[GapAnswer]:
    return [GapAnswer.weighing([random.random() for _ in range(3)]) for _ in range(count)]


def gap(folder: Path) -> None:
    paths = [folder / name for name in ("key.tsv", "first.csv", "second.csv")]
    pronouns = (("She", "He")[number % 2] for number in range(EXAMPLES))
    rows = (
        f"x{number}\tAl met Jo. {word} left.\t{word}\t11\tAl\t0\tTRUE\tJo\t7\tFALSE\n"
        for number, word in enumerate(pronouns)
    )
    paths[0].write_text(GAP_HEADER + "".join(rows))
    examples = [GapExample(f"x{number}", "", (0, 0), (0, 0), (0, 0)) for number in range(EXAMPLES)]
    for path in paths[1:]:
        write_answers(examples, random_answers(EXAMPLES), path)
    command(f"the whole command on {EXAMPLES:,} GAP examples", *paths)


def leaderboard(preset: str, examples: Sequence[Any], predict: Callable[[], Sequence[Any]]) -> None:
    """Time a sweep's standings.

    The trials cycle through 300 sets of predictions, which is more than are ever cached.
    """
    system, records = find_preset(preset).system, list[dict[str, Any]]()
    for predictions in (predict() for _ in range(300)):
        scores = system.task.score(examples, predictions).flat() | {"best_epoch": 1}
        history = ({"metrics": {f"dev/{name}": value for name, value in scores.items()}},)
        records.append(
            {"history": history, "dev_counts": packed_counts(system, examples, predictions)}
        )
    turns = zip(range(TRIALS), cycle(records))
    points = [Point({}, [Trial(number, {}, ended=True, **record)]) for number, record in turns]
    judge, size = Judge(system), len(records[0]["dev_counts"]) / 1000
    for title in (f"{TRIALS:,} trials of {preset}, {size:.1f} kB each", "  again"):
        started = time.process_time()
        judge.standings(points)
        print(f"{title:56}{time.process_time() - started:6.2f} s")


def leaderboards() -> None:
    rng = random.Random(0)
    keys, examples = load_corpus("litbank").split("dev"), load_gap("gap", GapOptions()).split("dev")
    leaderboard("small-litbank", keys, lambda: [flawed(key, 0.1, rng) for key in keys])
    leaderboard("gap-bert-mlp", examples, lambda: random_answers(len(examples)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        chains(Path(scratch))
        gap(Path(scratch))
    leaderboards()
