"""Finds the studies in a folder or a bucket."""

from concurrent.futures import ThreadPoolExecutor

from datamodules.errors import InputError
from jobs.cluster.storage import Storage
from jobs.trials.state import HEADER, THREADS


def find_studies(address: str) -> list[Storage]:
    """Return the study whose folder this is, or those in this `--out` or `--storage`."""
    if found := studies_in(Storage.at(address)):
        return found
    cause = "no sweep's state is here: give its --storage, or without one its --out"
    raise InputError(cause, address)


def studies_in(place: Storage) -> list[Storage]:
    if is_study(place):
        return [place]
    inside = [place / name for name in place.folders()]
    with ThreadPoolExecutor(THREADS) as pool:
        return [p for p, found in zip(inside, pool.map(is_study, inside), strict=True) if found]


def is_study(place: Storage) -> bool:
    return (place / HEADER).age() is not None
