"""What Ray's workers need to import the same code as the driver."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datamodules.plugins import VARIABLE, named_plugins, plugins

_ROOT = Path(__file__).resolve().parents[2]


def runtime_environment(**variables: str) -> dict[str, Any]:
    """For `ray.init`. Ray uploads the plugins that are not installed."""
    environment: dict[str, Any] = {"env_vars": variables, "worker_process_setup_hook": _path_hook()}
    if names := named_plugins():
        plugins()
        tops = (sys.modules[name.partition(".")[0]] for name in names)
        places = {next(iter(getattr(top, "__path__", ())), top.__file__) for top in tops}
        environment["py_modules"] = sorted(map(str, places))
        variables[VARIABLE] = ",".join(names)
    return environment


def _path_hook() -> Callable[[], None]:
    """Ray puts the driver's folders first on a worker's path, where a `jobs` would hide ours."""
    folders = {str(folder) for folder in {Path.cwd(), Path(sys.argv[0]).resolve().parent} - {_ROOT}}

    def put_them_last() -> None:  # nested, so that it is pickled by value and imports nothing
        sys.path.sort(key=folders.__contains__)

    return put_them_last
