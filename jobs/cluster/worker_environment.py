"""What Ray's workers need to import the same code as the driver."""

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from datamodules.plugins import VARIABLE, named_plugins, plugins


def runtime_environment(**variables: str) -> dict[str, Any]:
    """Return `ray.init`'s `runtime_env`, by which Ray uploads plugins that are not installed."""
    environment: dict[str, Any] = {
        "env_vars": variables,
        "worker_process_setup_hook": _import_hook(),
    }
    if names := named_plugins():
        plugins()
        tops = (sys.modules[name.partition(".")[0]] for name in names)
        places = {next(iter(getattr(top, "__path__", ())), top.__file__) for top in tops}
        environment["py_modules"] = sorted(map(str, places))
        variables[VARIABLE] = ",".join(names)
    return environment


def _import_hook() -> Callable[[], None]:
    """Return a hook that imports our packages in a new worker.

    It runs before Ray puts the driver's working folder, and any `jobs` there, on the path.
    """
    root = str(Path(__file__).resolve().parents[2])

    def import_our_packages() -> None:  # nested, so that it is pickled by value
        sys.path.insert(0, root)  # a node that lacks this folder has its own copy
        for name in ("corefgrid", "datamodules", "lightning_modules", "jobs"):
            with suppress(ImportError):  # the check of the nodes says which lacks corefgrid
                import_module(name)
        sys.path.remove(root)

    return import_our_packages
