"""Connects to Ray: the cluster that this process is on, or else a private one on loopback."""

import logging
import os
import secrets
import signal
import site
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import current_thread, main_thread
from typing import Any

from datamodules.errors import InputError
from datamodules.files.storage import cache_folder, data_folder
from jobs.cluster.capacity import BOOTSTRAP, live_nodes, possible_nodes
from jobs.cluster.ray_internals import notices_on_stderr, on_loopback
from jobs.cluster.worker_environment import runtime_environment
from jobs.console import messages

_TOKEN = secrets.token_hex(32)  # Ray reads it once a process, so all private clusters share it
_STARTS = 5
_PATH_VARIABLES = (
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HF_TOKEN_PATH",
    "NETRC",
    "XDG_CACHE_HOME",
)
_private = False


@contextmanager
def connected() -> Iterator[None]:
    """Connect to Ray for the length of the block. An existing connection is used and left open."""
    global _private
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    address = os.environ.get("RAY_ADDRESS") or ("auto" if _on_head_node() else "local")
    import ray

    if ray.is_initialized():
        yield
        return
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    on_termination = signal.getsignal(signal.SIGTERM)
    with TemporaryDirectory(prefix="corefgrid-") as home, notices_on_stderr():
        try:
            if address == "local":
                _start(Path(home), quiet)
                _private = True
            else:
                _join(address, quiet)
            if callable(on_termination) and current_thread() is main_thread():
                signal.signal(signal.SIGTERM, on_termination)  # Ray's own prints a crash report
            yield
        finally:
            _private = False
            ray.shutdown()


def can_have_other_nodes() -> bool:
    """Whether nodes can join this cluster. They can join any but a private one."""
    import ray

    return ray.is_initialized() and not _private


def has_other_nodes() -> bool:
    """Whether the cluster has other nodes, or has an autoscaler that can start some."""
    return can_have_other_nodes() and max(len(live_nodes()), len(possible_nodes())) > 1


def this_node() -> str:
    """Return Ray's id of the node that this process runs on."""
    import ray

    return str(ray.get_runtime_context().get_node_id())


def _start(home: Path, options: Mapping[str, Any]) -> None:
    """Start a private Ray, and try again if it is too slow.

    Ray gives its agents 15 seconds to start and a node 30, with no setting for either.
    """
    import ray

    for_workers = runtime_environment(HOME=str(Path.home()))  # with the user's credentials
    with environment(_private_environment(home)), on_loopback():
        for _ in range(_STARTS):
            try:
                ray.init("local", include_dashboard=False, runtime_env=for_workers, **options)
                return
            except Exception as error:  # Ray raises no narrower kind
                if "AF_UNIX path length" in str(error):
                    name = "RAY_TMPDIR" if "RAY_TMPDIR" in os.environ else "TMPDIR"
                    cause = f"{name} is too long a path for Ray's sockets"
                    raise InputError(f"{cause}: set RAY_TMPDIR to a short one, like /tmp") from None
                if "timed out during startup" not in str(error):
                    raise
            messages.print("warning: Ray took too long to start")
            ray.shutdown()
            _end_processes(home)
    raise InputError(f"Ray failed to start {_STARTS} times: this machine may be overloaded")


def _end_processes(home: Path) -> None:
    """Kill the processes that a failed start of Ray left running."""
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.environ().get("HOME") == str(home):
                process.kill()


def _join(address: str, options: Mapping[str, Any]) -> None:
    import ray

    if "://" in address:
        raise InputError(
            "RAY_ADDRESS must be HOST:PORT or auto, on one of the cluster's nodes; from elsewhere"
            " use `ray submit` or `ray job submit`"
        )
    try:
        host, _, port = address.rpartition(":")
        if port.isdigit():  # Ray itself would keep trying for many minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, runtime_env=runtime_environment(), **options)
    except OSError as error:
        cause = f"no Ray cluster answers at {address}: {error} (RAY_ADDRESS=local starts one)"
        raise InputError(cause) from error


def _on_head_node() -> bool:
    bootstrap = Path.home() / BOOTSTRAP
    return bootstrap.is_file() and bootstrap.stat().st_size > 0


def _private_environment(home: Path) -> dict[str, str]:
    """Return the variables that keep Ray's processes on loopback, in a home folder of their own.

    Even with usage statistics off, Ray asks the clouds' metadata addresses who its provider is,
    unless its home holds the bootstrap file.
    """
    (home / BOOTSTRAP).write_text("{}\n")
    token = home / ".ray" / "auth_token"  # made here, or Ray would announce one of its own
    token.parent.mkdir(mode=0o700)
    token.touch(mode=0o600)
    token.write_text(_TOKEN)
    paths: dict[str, Any] = {  # Tune changes a trial's working folder
        "PYTHONUSERBASE": site.getuserbase(),
        "COREFGRID_CACHE": cache_folder(),
        "COREFGRID_DATA": data_folder(),
        **{name: os.environ[name] for name in _PATH_VARIABLES if os.environ.get(name)},
    }
    absolute = {name: str(Path(path).expanduser().absolute()) for name, path in paths.items()}
    loopback = "lo" if Path("/sys/class/net/lo").exists() else "lo0"
    return absolute | {
        "HOME": str(home),
        "RAY_AUTH_TOKEN_PATH": str(token),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback
        "RAY_enable_worker_prestart": "0",  # they would have this home, and so never be used
        "RAY_prestart_worker_first_driver": "0",
        "RAY_gcs_server_port_wait_time_s": "300",
        "GLOO_SOCKET_IFNAME": loopback,
        "NCCL_SOCKET_IFNAME": loopback,
    }


@contextmanager
def environment(changes: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of the block."""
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
