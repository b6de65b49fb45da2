"""The names under which a sweep and its trials are stored, and found again by other sweeps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any

from datamodules.corpus import Corpus
from datamodules.errors import InputError
from datamodules.files.cache import digest
from jobs.presets import PRESETS
from jobs.runners.identity import annotation, by_content, identity
from jobs.sweep.design import Design
from jobs.sweep.grid import Grid
from jobs.systems import Recipe
from jobs.trials.study import Records

DIGITS = 12
_GUESSES = 300  # grids, for each sweep of release 0.1.0
# A name also holds the preset's own value of each axis, which no flag can set. So where a preset
# has changed, names keep the values of its first release.
_FIRST_VALUES: dict[str, dict[str, Any]] = {
    "fast-litbank": {
        "frozen_layers": 6,
        "encoder_lr": 5e-5,
        "task_lr": 1.5e-3,
        "epochs": 2,
        "max_training_segments": 2,
        "max_span_width": 20,
        "decoding": "best-chain",
    },
    "gap-best": {"encoder": "google-bert/bert-large-uncased"},
}


def sweep_name(design: Design, corpora: Sequence[Corpus[Any]], workers: int) -> str:
    """Optuna's leaves out the number of samples, so that more of them continue the search."""
    scheduler = {"grid": False, "asha": True}.get(design.scheduler, design.scheduler)
    choices: list[Any] = [scheduler, design.size, design.seeds, list(design.folds), workers]
    if design.search == "optuna":
        choices[1] = ["optuna", sorted((key, r.log) for key, r in design.grid.ranges.items())]
    elif design.ablations:
        choices[1] = "ablation"
    return prefix(design) + digest(*_contents(design.grid, corpora), choices)[:DIGITS]


def prefix(design: Design) -> str:
    return "".join(f"{part}-" for part in (design.grid.base.preset, design.label) if part)


def trial_key(grid: Grid, point: Mapping[str, Any], repeat: Mapping[str, int]) -> str:
    """By place on each axis, as a path's text may change while its contents do not.

    In a range, by value.
    """
    places = [
        (key, point[key] if key in grid.ranges else grid.axes[key].index(point[key]))
        for key in grid.varying
    ]
    return digest(sorted(places), sorted(repeat.items()))[:16]


def trial_identity(recipe: Recipe, corpus: Corpus[Any], workers: int, label: str) -> str:
    data = corpus.fingerprint, corpus.singletons, *annotation(corpus, recipe.flat().values())
    return digest(identity(recipe), data, workers, label)


def first_release_identities(
    name: str,
    records: Records,
    design: Design,
    corpus_of: Callable[[int | None], Corpus[Any]],
    workers: int,
) -> dict[str, str]:
    """Release 0.1.0 stored each trial's point, and the rest only as the digest in a sweep's name.

    So grids are guessed from the points and from `design`. One that gives that name proves what
    the settings, the weights and the corpus were.
    """
    ordered = sorted(records.values(), key=lambda record: record.get("started", 0))
    points = [record["settings"] for record in ordered]
    seen = {key: list(dict.fromkeys(point.get(key) for point in points)) for key in points[0]}
    folds = sorted(seen.pop("fold", []))
    for grid, seeds in islice(_guesses(seen, design), _GUESSES):
        with suppress(InputError):  # a value that this release or this machine does not take
            contents = _contents(grid, [corpus_of(fold) for fold in folds or [None]])
            tried = len({tuple(point.get(key) for key in grid.axes) for point in points})
            guesses = product((False, True), {len(grid), tried, design.size}, seeds)
            if any(
                name.endswith(digest(*contents, [*g, folds, workers])[:DIGITS]) for g in guesses
            ):
                return {
                    key: trial_identity(
                        grid.recipe(record["settings"]),
                        corpus_of(record["settings"].get("fold")),
                        workers,
                        design.label,
                    )
                    for key, record in records.items()
                }
    return {}


def _guesses(seen: Mapping[str, list[Any]], design: Design) -> Iterator[tuple[Grid, set[int]]]:
    """Grids that hold the values `seen`, each with the numbers of seeds that it may have had."""
    grid = design.grid
    preset = PRESETS.get(grid.base.preset, grid.base).flat()
    # An axis of then may be set now, and an axis of now may have been set then.
    reset = {key: preset[key] for key in seen if key != "seed" and key in preset}
    options = {key: _axes(values, grid, key) for key, values in seen.items()}
    options |= {key: [[value] for value in grid.axes[key]] for key in grid.axes if key not in seen}
    base, repeated = grid.base.updated(reset), options.pop("seed") if "seed" in seen else None
    for guess in _nearest_first(list(options.values())):
        axes = dict(zip(options, guess, strict=True))
        seeds = {len(seen["seed"]), design.seeds} if repeated else {1}
        yield replace(grid, base=base, axes=axes, ranges={}), seeds
        for axis in repeated or ():
            yield replace(grid, base=base, axes=axes | {"seed": axis}, ranges={}), {1}


def _axes(seen: list[Any], grid: Grid, key: str) -> list[list[Any]]:
    """What an axis with these values may have been. A sweep may not have reached them all."""
    known = [list(grid.axes.get(key, ())), list(grid.published.get(key, ()))]
    orders = [[value for value in axis if value in seen] for axis in known]
    starts = [known[0][:size] for size in range(len(seen), len(known[0]))]
    guesses = map(tuple, (*orders, seen, *known, sorted(seen), *starts))
    return [list(axis) for axis in dict.fromkeys(guesses) if set(seen) <= set(axis)]


def _nearest_first(options: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """Their product, with those first that take the most of the first options."""
    places = islice(product(*(range(len(each)) for each in options)), 100_000)
    likeliest = sorted(places, key=sum)[:_GUESSES]
    return [[each[at] for each, at in zip(options, p, strict=True)] for p in likeliest]


def _contents(grid: Grid, corpora: Sequence[Corpus[Any]]) -> tuple[Any, ...]:
    first = _FIRST_VALUES.get(grid.base.preset, {})
    common = grid.common().updated({key: first[key] for key in grid.varying if key in first})
    if idle := sorted({*common.settings.named(role="speed")} & {*grid.varying}):
        raise InputError(f"{idle[0]} changes no score, so it cannot be an axis: use --set")
    axes = [
        (key, [by_content(common.settings.updated({key: v}))[key] for v in grid.axes[key]])
        for key in sorted(grid.varying)
    ]
    values = [*common.settings.flat().values(), *(value for _, axis in axes for value in axis)]
    data = [(c.fingerprint, c.singletons, *annotation(c, values)) for c in corpora]
    return identity(common), axes, data
