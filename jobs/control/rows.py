"""Reads a table's rows from sweeps and runs."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from datamodules.errors import InputError, unknown_name
from datamodules.files.storage import expanded
from jobs.cluster.storage import Storage, scratch
from jobs.console import messages
from jobs.control.studies import read_versioned, started_trials, studies_in
from jobs.models import CARD, Model
from jobs.presets import SYSTEMS
from jobs.runners.dev_counts import packed_counts
from jobs.systems import System
from jobs.tracking.run import Run, client, existing_store_uri, using_store
from jobs.trials.reported import FORMAT_VERSION, REPORTED, key_digest
from jobs.trials.state import HEADER

_RUN = re.compile(r"(?:runs:/)?([0-9a-f]{32})/?")
_REPEATED = ("seed", "fold")


@dataclass(frozen=True)
class Repeat:
    """One trained model on one split."""

    scores: Mapping[str, float]
    counts: str
    key: str
    """A digest of the gold documents. Each fold has its own."""
    source: str = ""
    """Which training it was. Two seeds may give the same scores."""


@dataclass(frozen=True)
class Row:
    name: str
    system: System
    repeats: Sequence[Repeat]
    stand_ins: Mapping[str, Any]
    unfinished: int = 0
    """Trials of its sweep."""
    experiment: str = ""
    """The same for runs that differ only in seed or fold."""
    preset: str = ""
    """Names a row of several runs."""
    origin: str = ""
    """Its first sweep or run, which tells it from another row of the same name."""


def read_rows(sources: Sequence[str], split: str, out: Path | None = None) -> list[Row]:
    """Each source is a place, or `NAME=PLACE`. Those of one name are one row's repeats."""
    rows: dict[tuple[str, str], Row] = {}
    for source in dict.fromkeys(sources):
        name, place = _named(source)
        found = _merged(list(_rows_at(place, split, out)))
        if not found:
            cause = "no sweep's results and no trained model are here"
            raise InputError(cause, place)
        for row in found:
            alone = bool(name) and len(found) == 1
            if name:
                row = replace(row, name=name if alone else f"{name}: {row.name}")
            group = name, "" if alone else row.experiment or f"{source} {len(rows)}"
            rows[group] = _joined(rows[group], row, bool(name)) if group in rows else row
    names = Counter(row.name for row in rows.values())
    return [
        replace(row, name=f"{row.name} ({row.origin})") if names[row.name] > 1 else row
        for row in rows.values()
    ]


def _named(source: str) -> tuple[str, str]:
    """A name may hold an equals sign, and so may a folder's."""
    if "=" not in source or re.match(r"\w+://", source) or expanded(source).exists():
        return "", source
    for sign in re.finditer("=", source):
        name, place = source[: sign.start()], source[sign.end() :]
        if re.match(r"\w+://", place) or expanded(place).exists():
            return name, place
    name, _, place = source.rpartition("=")
    return name, place


def _merged(rows: Sequence[Row]) -> list[Row]:
    merged: dict[str | int, Row] = {}
    for place, row in enumerate(rows):
        group = row.experiment or place
        merged[group] = _joined(merged[group], row) if group in merged else row
    return list(merged.values())


def _joined(row: Row, more: Row, named: bool = False) -> Row:
    """A run that is named twice counts once."""
    return replace(
        row,
        name=more.preset if row.preset and row.name != more.name and not named else row.name,
        repeats=[*row.repeats, *(one for one in more.repeats if one not in row.repeats)],
        stand_ins={**row.stand_ins, **more.stand_ins},
        unfinished=row.unfinished + more.unfinished,
    )


def _rows_at(address: str, split: str, out: Path | None) -> Iterator[Row]:
    if (run := _RUN.fullmatch(address)) and not Path(address).exists():
        yield _of_mlflow_run(run[1], split, out)
        return
    top = Storage.at(address)
    if own := _of_folder(top, split):
        yield from own
    elif studies_in(top) == [top]:
        raise InputError("this sweep has no winner yet: run its command to the end", top.uri)
    for name in top.folders():  # sweeps may share a training's --out
        try:
            yield from _of_folder(top / name, split)
        except InputError as error:
            messages.print(f"warning: {name} is left out: {error}")


def _of_folder(place: Storage, split: str) -> list[Row]:
    if (place / REPORTED).age() is not None:
        return _of_sweep(place, split)
    if (place / HEADER).age() is not None:
        return _of_earlier_sweep(place, split)
    if place.is_folder and Path(place.uri, "model", CARD).is_file():
        return [_of_run(Path(place.uri), place.name, split)]
    return []


def _of_sweep(study: Storage, split: str) -> list[Row]:
    stored = read_versioned(file := study / REPORTED, FORMAT_VERSION) or {"rows": []}
    try:
        rows = [
            Row(
                row["name"],
                _system(row["system"]),
                [
                    Repeat(**r[split], source=f"{file.uri} {r['trial']}")
                    for r in row["repeats"]
                    if r[split]["scores"]
                ],
                {k: v for repeat in row["repeats"] for k, v in repeat["stand_ins"].items()},
                stored["unfinished"],
                origin=study.name,
            )
            for row in stored["rows"]
        ]
    except (KeyError, TypeError) as error:
        raise InputError(f"a missing or malformed entry: {error}", file.uri) from None
    if not any(row.repeats for row in rows):
        raise InputError(f"it has no score on {split} yet: run its command to the end", study.uri)
    return rows


def _of_earlier_sweep(study: Storage, split: str) -> list[Row]:
    """Its winners are the trials with a score on test, unless an earlier best was scored too."""
    tested = [trial for trial in started_trials(study) if trial.test]
    if not tested:
        return []
    points = {(t.point.get("fold"), t.point.get("seed")) for t in tested}
    settings = {json.dumps(t.point | {"seed": 0}, sort_keys=True) for t in tested}
    kept = next((study / "files" / t.key / t.files for t in tested if t.files), None)
    card = kept and (kept / "model" / CARD).read()
    if not card or len(points) < len(tested) or len(settings) > len({fold for fold, _ in points}):
        cause = "its state names no winner: if it is a sweep, run its command again"
        raise InputError(cause, study.uri)
    repeats = [
        Repeat(
            t.test if split == "test" else t.scores,
            "",
            str(t.point.get("fold")),
            f"{study.uri} {t.key}",
        )
        for t in tested
    ]
    return [Row(study.name, _system(card["system"]), repeats, card["stand_ins"])]


def _of_run(folder: Path, name: str, split: str) -> Row:
    """A run keeps its predictions, and they are scored again."""
    model = Model.open(folder / "model")
    recipe, task = model.recipe, model.recipe.system.task
    path = folder / "predictions" / f"{split}{task.suffix}"
    if not path.is_file():
        raise InputError(f"{name} has no predictions on {split}: train with --test, or use --split")
    corpus = recipe.load_corpus()
    if corpus.fingerprint != model.fingerprint:
        raise InputError(f"{recipe.corpus} is not as it was when {name} was trained")
    examples = corpus.split(split)
    if recipe.flat().get("zeros") and any(document.empty_nodes for document in examples):
        raise InputError(
            f"the predictions that {name} kept hold no zeros, and would score too low:"
            " use `corefgrid evaluate`, or make a table of sweeps"
        )
    scored = json.loads((folder / "model" / CARD).read_bytes())["dev_scores"]
    predictions = task.read_predictions(examples, path, scored)
    workers = recipe.stand_ins.get("workers")
    repeat = Repeat(
        task.score(examples, predictions).flat(),
        packed_counts(recipe.system, examples, predictions),
        key_digest(examples),
        str([model.fingerprint, recipe.flat(), workers]),
    )
    settings = sorted(item for item in recipe.flat().items() if item[0] not in _REPEATED)
    experiment = str([recipe.system.name, recipe.corpus, settings, workers])
    return Row(name, recipe.system, [repeat], recipe.stand_ins, 0, experiment, recipe.preset, name)


def _of_mlflow_run(run_id: str, split: str, out: Path | None) -> Row:
    uri = existing_store_uri(out)
    with using_store(), scratch() as folder:
        found = client(uri).get_run(run_id)
        if "winner_run" in found.data.tags:
            raise InputError(f"the run {run_id} is a sweep's: give its folder or its storage")
        artifacts = Run(uri, found.info.experiment_id, run_id).artifacts()
        if not {"model", "predictions"} <= {entry.path for entry in artifacts.list_artifacts()}:
            raise InputError(f"the run {run_id} has no model with predictions")
        for name in (f"model/{CARD}", "predictions"):
            artifacts.download_artifacts(name, str(folder))
        return _of_run(folder, found.info.run_name, split)


def _system(name: str) -> System:
    if name not in SYSTEMS:
        raise unknown_name("system", name, SYSTEMS)
    return SYSTEMS[name]
