"""Asks a study's driver to stop, through the storage that both see."""

import time
from collections.abc import Sequence

from datamodules.errors import InputError, listed
from jobs.cluster.storage import Storage
from jobs.trials.lease import CANCEL, LEASE, live_holder


def cancel(studies: Sequence[Storage], *, every: bool, now: bool) -> dict[Storage, str]:
    """The studies that were running, each with the launch that has been asked to stop."""
    leases = {study: lease for study in studies if (lease := live_holder(study / LEASE))}
    if len(leases) > 1 and not every:
        names = listed(study.uri for study in leases)
        raise InputError(f"{len(leases)} sweeps are running: name one, or give --all: {names}")
    for study, lease in leases.items():
        if "process" not in lease:
            cause = "an earlier corefgrid is running this: stop it with Ctrl-C or SIGTERM"
            raise InputError(cause, study.uri)
    for study, lease in leases.items():
        (study / CANCEL).write({"holder": lease["holder"], "now": now})
    return {study: lease["holder"] for study, lease in leases.items()}


def wait_for_end(study: Storage, holder: str) -> None:
    while (live_holder(study / LEASE) or {}).get("holder") == holder:
        time.sleep(0.5)
