"""Finds the studies in a folder or a bucket, and reads their files."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any

from datamodules.errors import InputError
from jobs.cluster.storage import Storage
from jobs.trials import state
from jobs.trials.study import Record, Trial

THREADS = 16


def find_studies(address: str) -> list[Storage]:
    """`address` is one study's folder, or the `--out` or `--storage` that holds several."""
    if found := studies_in(Storage.at(address)):
        return found
    cause = "no sweep's state is here: give its --storage, or without one its --out"
    raise InputError(cause, address)


def studies_in(place: Storage) -> list[Storage]:
    if _is_study(place):
        return [place]
    inside = [place / name for name in place.folders()]
    with ThreadPoolExecutor(THREADS) as pool:
        return [p for p, found in zip(inside, pool.map(_is_study, inside), strict=True) if found]


def read_versioned(file: Storage, newest: int) -> dict[str, Any] | None:
    if (stored := file.read()) is None:
        return None
    if not (isinstance(stored, dict) and isinstance(stored.get("format_version"), int)):
        raise InputError("expected a JSON object with a format_version", file.uri)
    if stored["format_version"] > newest:
        raise InputError("a newer corefgrid wrote this; upgrade", file.uri)
    return stored


def started_trials(study: Storage) -> list[Trial]:
    """From their records, which have no numbers if 0.1.0 wrote them."""

    def read(name: str) -> Trial | None:
        if (stored := (file := study / "records" / name).read()) is None:
            return None
        if not (isinstance(stored, dict) and {"settings", "history", "files"} <= stored.keys()):
            raise InputError("not a trial's record", file.uri)
        known = {spec.name: stored[spec.name] for spec in fields(Record) if spec.name in stored}
        return Trial(
            stored.get("number", 0), stored["settings"], key=name.removesuffix(".json"), **known
        )

    names = [name for name in (study / "records").names() if name.endswith(".json")]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(filter(None, pool.map(read, names)))


def _is_study(place: Storage) -> bool:
    header = place / state.HEADER
    return header.age() is not None and bool(read_versioned(header, state.FORMAT_VERSION))
