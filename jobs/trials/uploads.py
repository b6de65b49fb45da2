"""Uploads an epoch's files while the next epoch trains."""

import secrets
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jobs.cluster.storage import Storage
from jobs.events import Epoch, Event, Report


@dataclass(frozen=True)
class Stored(Epoch):
    """An epoch whose files are in storage, under these names."""

    checkpoint: str = ""
    files: str = ""


@contextmanager
def uploading(best: Path, checkpoint: Path, target: Storage, report: Report) -> Iterator[Report]:
    """Yield what `fit` reports to. An epoch reaches `report` once stored, on `fit`'s thread.

    An upload starts only when the one before it has been reported, since the driver then deletes
    whatever the trial's record does not name.
    """
    pending: list[Future[Stored]] = []

    def set_aside(folder: Path, epoch: Epoch) -> Path:
        name = f"{folder.name}-{epoch.number}-{secrets.token_hex(4)}"
        return folder.rename(folder.with_name(name))

    def upload(epoch: Epoch, folders: dict[str, Path]) -> Stored:
        for folder in folders.values():
            (target / folder.name).upload(folder)
            shutil.rmtree(folder)
        names: dict[str, Any] = {role: folder.name for role, folder in folders.items()}
        return Stored(**vars(epoch) | names)

    def finish() -> None:
        if pending:
            report(pending.pop().result())

    def store(event: Event) -> None:
        if isinstance(event, Epoch):
            finish()
            folders = {"files": set_aside(best, event)} if event.best else {}
            if not event.last:
                folders["checkpoint"] = set_aside(checkpoint, event)
            pending.append(uploader.submit(upload, event, folders))
        elif pending and pending[0].done():
            finish()

    with ThreadPoolExecutor(1) as uploader:
        try:
            yield store
        finally:
            finish()  # also where the next epoch failed: this one still counts
