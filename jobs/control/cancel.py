"""Asks a study's driver to stop, through the storage that both see."""

import time
from collections.abc import Sequence

from datamodules.errors import InputError, listed
from jobs.cluster.storage import Storage
from jobs.trials.lease import CANCEL, LEASE, live_holder


def cancel(studies: Sequence[Storage], *, every: bool, now: bool) -> dict[Storage, str]:
    """Ask the running studies to stop, and return each with the launch that was asked."""
    leases = {study: lease for study in studies if (lease := live_holder(study / LEASE))}
    if len(leases) > 1 and not every:
        names = listed(study.uri for study in leases)
        raise InputError(f"{len(leases)} sweeps are running: name one, or give --all: {names}")
    for study, lease in leases.items():
        (study / CANCEL).write({"holder": lease["holder"], "now": now})
    return {study: lease["holder"] for study, lease in leases.items()}


def wait_for_end(study: Storage, holder: str) -> None:
    while (live_holder(study / LEASE) or {}).get("holder") == holder:
        time.sleep(0.5)
