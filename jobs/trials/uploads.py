"""Uploads an epoch's files while the next epoch trains."""

import secrets
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jobs.cluster.storage import Storage
from jobs.events import Epoch, Event, Report


@dataclass(frozen=True)
class Stored(Epoch):
    """An epoch, with the names of the files that were stored after it, if any were."""

    checkpoint: str = ""
    files: str = ""
    node: str = ""
    """The id of the node that trained it."""


@contextmanager
def uploading(
    best: Path, checkpoint: Path, target: Storage, report: Report, node: str = ""
) -> Iterator[Report]:
    """Yield what `fit` reports to. An epoch reaches `report` once stored, on `fit`'s thread.

    The best model is uploaded with each checkpoint and at the end, and waits in between.
    An upload starts only when the one before it has been reported, since the driver then deletes
    whatever the trial's record does not name.
    """
    pending: list[Future[Stored]] = []
    counts = ""  # of the best model

    def set_aside(folder: Path, epoch: Epoch) -> Path:
        name = f"{folder.name}-{epoch.number}-{secrets.token_hex(4)}"
        return folder.rename(folder.with_name(name))

    def upload(epoch: Epoch, folders: dict[str, Path]) -> Stored:
        for folder in folders.values():
            (target / folder.name).upload(folder)
            shutil.rmtree(folder)
        names: dict[str, Any] = {role: folder.name for role, folder in folders.items()}
        return Stored(**vars(epoch) | names, node=node)

    def finish() -> None:
        if pending:
            report(pending.pop().result())

    def store(event: Event) -> None:
        nonlocal counts
        if isinstance(event, Epoch):
            finish()
            counts, folders = event.dev_counts or counts, {}
            if checkpoint.exists() and not event.last:
                folders["checkpoint"] = set_aside(checkpoint, event)
            if (folders or event.last) and best.exists():
                folders["files"] = set_aside(best, event)
            event = replace(event, dev_counts=counts if "files" in folders else "")
            pending.append(uploader.submit(upload, event, folders))
        elif pending and pending[0].done():
            finish()

    with ThreadPoolExecutor(1) as uploader:
        try:
            yield store
        finally:
            finish()  # also where the next epoch failed: this one still counts
