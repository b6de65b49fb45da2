"""Refuses, before any training, a cluster on which a study would lose its work."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import unquote, urlsplit

import ray
from rich.filesize import decimal

from datamodules.errors import InputError
from jobs.cluster import capacity, connection
from jobs.cluster.capacity import live_nodes, possible_nodes
from jobs.cluster.storage import Storage
from jobs.console import messages
from jobs.tracking.run import describe_error, store_uri

_ANSWER_SECONDS, _JOINING_SECONDS = 30, 600


def wait_for_machines(plan: Callable[[], capacity.TrialResources]) -> capacity.TrialResources:
    """Return the plan, once the machines that a cluster file lists have joined.

    `ray up` returns while they are still installing. Without them the plan could be the head's
    cores in place of their GPUs.
    """
    deadline = time.monotonic() + _JOINING_SECONDS
    for look in count():
        absent = connection.can_have_other_nodes() and not all(
            possible_nodes()[len(live_nodes()) :]
        )
        if not absent or time.monotonic() > deadline:
            break
        with suppress(InputError):
            if plan().gpus:
                break
        if not look:
            messages.print("Waiting up to ten minutes for the cluster file's other machines")
        time.sleep(2)
    return plan()


def check_nodes(storage: Storage, out: Path, chosen: bool) -> None:
    """Refuse storage, or an MLflow store, that another node cannot see.

    If the user has `chosen` the storage, a folder is taken to reach nodes that are yet to start.
    """
    if not connection.has_other_nodes():
        return
    others = {
        node["NodeID"]: node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and node["NodeID"] != connection.this_node()
    }
    store = _store_folder(store_uri(out))
    if store and (not others or _blind_node(Storage.at(store), others)):
        raise InputError(
            "the cluster has several nodes, but the MLflow store is a file on this one, and would"
            " be lost with it: set MLFLOW_TRACKING_URI to a tracking server"
        )
    blind = _blind_node(storage, others) if others or chosen else "a node that is yet to start"
    if blind:
        raise InputError(
            f"{blind} cannot read this, so its checkpoints would be lost: give --storage a folder"
            " that all nodes share, or an s3:// address for which each has credentials",
            storage.uri,
        )


def check_room(storage: Storage, needed: int) -> None:
    """Say how many bytes a study's weights will take, and refuse a disk that cannot hold them."""
    messages.print(f"Weights will take up to {decimal(needed)} of storage")
    if storage.is_folder:
        room = shutil.disk_usage(storage.uri).free + sum((storage / "files").sizes().values())
        if needed > room:
            raise InputError(
                f"this needs up to {decimal(needed)}, and the disk has room for {decimal(room)}:"
                " free some, give another --storage, or lower --max-concurrent or --keep",
                storage.uri,
            )


def _store_folder(uri: str) -> Path | None:
    address = urlsplit(uri)
    if address.scheme == "sqlite":
        return Path(unquote(address.path[1:])).parent
    return Path(unquote(address.path)) if address.scheme == "file" else None


def _blind_node(storage: Storage, nodes: dict[str, str]) -> str:
    """Name a node that does not see what this one writes. A slow one is let be."""
    probe = storage.probe()
    look = ray.remote(num_cpus=0, max_retries=0)(Storage.read)
    asked = {look.options(label_selector={"ray.io/node-id": n}).remote(probe): n for n in nodes}
    try:
        answered, _ = ray.wait(list(asked), num_returns=len(asked) or 1, timeout=_ANSWER_SECONDS)
        for answer in answered:
            name = f"the node {nodes[asked[answer]]}"
            try:
                if not ray.get(answer):
                    return name
            except ray.exceptions.RayTaskError as error:
                if isinstance(error.cause, OSError):
                    return f"{name} ({describe_error(error.cause)})"
                raise InputError(f"{name} cannot run corefgrid: install it there") from None
            except ray.exceptions.RayError:
                continue  # it has just died
        return ""
    finally:
        probe.delete()
