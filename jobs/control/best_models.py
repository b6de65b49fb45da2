"""The models of a sweep's best trials."""

from collections.abc import Iterator
from contextlib import contextmanager

from datamodules.errors import InputError, listed
from datamodules.files.storage import expanded
from jobs.cluster.storage import Storage, scratch
from jobs.console import messages
from jobs.control.studies import studies_in
from jobs.models import Model, holds_model
from jobs.presets import SYSTEMS
from jobs.trials.state import read_trials
from jobs.trials.trial import Trial


@contextmanager
def best_models(address: str, count: int) -> Iterator[list[Model]]:
    """Yield the models of the best trials on dev, or none if the address holds no sweep."""
    if not (study := _study_at(address)):
        yield []
        return
    trials = [trial for trial in read_trials(study).values() if trial.succeeded and trial.files]
    if len({trial.point.get("fold") for trial in trials}) > 1:
        cause = "this sweep has several folds, and one's model was trained on another's test split"
        raise InputError(f"{cause}: name the runs of one fold", study.uri)
    if len(trials) < count:
        cause = f"this sweep holds {len(trials)} finished model(s), and --best is {count}"
        raise InputError(cause, study.uri)
    if not all(trial.spec and trial.spec.system in SYSTEMS for trial in trials):
        cause = "its state is an earlier release's, or a plugin is missing: run its command again"
        raise InputError(cause, study.uri)
    chosen = sorted(trials, key=_place)[:count]
    messages.print(f"The best of {study.name}: trials {listed(t.number for t in chosen)}")
    with scratch() as folder:
        for trial in chosen:
            (study / "files" / trial.key / trial.files / "model").download(folder / trial.key)
        yield [Model.open(folder / trial.key) for trial in chosen]


def _place(trial: Trial) -> tuple[float, int]:
    assert trial.spec
    return -SYSTEMS[trial.spec.system].signed_objective(trial.scores), trial.number


def _study_at(address: str) -> Storage | None:
    folder = expanded(address)
    if "://" not in address and not folder.is_dir():
        return None
    place = Storage.at(address)
    found = studies_in(place)
    if holds_model(folder) and [study.uri for study in found] != [place.uri]:
        return None  # sweeps may share a training's folder
    if len(found) > 1:
        raise InputError(
            f"name one of its sweeps: {listed(study.name for study in found)}", address
        )
    return found[0] if found else None
