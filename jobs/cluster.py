"""Reaches Ray: the cluster that this process is on, or else a private one on loopback."""

import logging
import os
import secrets
import site
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from datamodules.errors import InputError
from datamodules.storage import cache_folder, data_folder

_BOOTSTRAP = "ray_bootstrap_config.yaml"  # `ray up` leaves it in the head's home folder
_CPU_WORKER_BYTES = 6e9  # about what training at base size takes


@dataclass(frozen=True)
class Share:
    """What one job takes from the cluster, and how many such jobs fit at once."""

    workers: int
    cpus: int
    gpus: int
    concurrent: int

    @property
    def per_worker(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus}


def plan(resources: Mapping[str, float], workers: int, jobs: int) -> Share:
    """A GPU a worker where there are GPUs, and the cores divided among the workers that run."""
    cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
    slots, unit = (gpus, "GPU") if 0 < gpus <= cpus else (cpus, "core")
    if workers > slots:
        raise InputError(f"{workers} workers need a {unit} each, and there are {slots}")
    concurrent = min(jobs, slots // workers)
    if gpus:
        return Share(workers, cpus=1, gpus=1, concurrent=concurrent)
    if "memory" in resources:
        concurrent = min(concurrent, max(int(resources["memory"] / _CPU_WORKER_BYTES / workers), 1))
    largest = int(resources.get("CPU on the smallest node", cpus))
    return Share(workers, min(cpus // (concurrent * workers), largest), 0, concurrent)


def share(workers: int, jobs: int = 1) -> Share:
    import ray

    cores = [node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"]]
    smallest = {"CPU on the smallest node": min(filter(None, cores), default=0)}
    return plan(ray.cluster_resources() | smallest, workers, jobs)


@contextmanager
def connected() -> Iterator[None]:
    """Ray, for the length of the block. Enter it before anything imports `ray`."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    address = os.environ.get("RAY_ADDRESS") or ("auto" if _on_head_node() else "local")
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # loopback; read as Ray is imported
    import ray

    if ray.is_initialized():
        yield
        return
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with TemporaryDirectory(prefix="corefgrid-") as home:
        try:
            if address == "local":
                with _environment(_private_environment(Path(home))):
                    ray.init(address, include_dashboard=False, **quiet)
            else:
                ray.init(address, **quiet)
            yield
        finally:
            ray.shutdown()


def _on_head_node() -> bool:
    bootstrap = Path.home() / _BOOTSTRAP
    return bootstrap.is_file() and bootstrap.stat().st_size > 0


def _private_environment(home: Path) -> dict[str, str]:
    """For Ray's processes: a home of their own, with the user's caches where they were.

    Even with usage statistics off, Ray asks the clouds' metadata addresses who its provider is,
    unless its home holds the bootstrap file.
    """
    (home / _BOOTSTRAP).write_text("{}\n")
    token = home / ".ray" / "auth_token"  # made here, or Ray would announce one of its own
    token.parent.mkdir(mode=0o700)
    token.touch(mode=0o600)
    token.write_text(secrets.token_hex(32))
    paths = {
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache",
        "PYTHONUSERBASE": site.getuserbase(),
        "COREFGRID_CACHE": cache_folder(),
        "COREFGRID_DATA": data_folder(),
        **{name: os.environ[name] for name in ("HF_HOME", "HF_HUB_CACHE") if os.environ.get(name)},
    }
    absolute = {name: str(Path(path).expanduser().absolute()) for name, path in paths.items()}
    loopback = "lo" if Path("/sys/class/net/lo").exists() else "lo0"
    return absolute | {
        "HOME": str(home),
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }


@contextmanager
def _environment(changes: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
