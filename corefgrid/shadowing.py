"""Detects a user's package that hides one of ours, which have common names."""

import sys
from importlib.util import find_spec
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]


def refuse_shadowing() -> None:
    """Raise ImportError if another module hides one of our packages. No user code is imported."""
    for name in ("datamodules", "lightning_modules", "jobs"):
        spec = (
            getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
        )
        places = (spec.submodule_search_locations or [spec.origin or name]) if spec else [name]
        if (found := Path(next(iter(places))).resolve()) != (_ROOT / name).resolve():
            raise ImportError(
                f"{found} hides corefgrid's own package {name!r}: rename it, or move it into a"
                " package of yours",
                name=name,
                path=str(found),
            )
