"""What keeps the commands that need no model quick."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from datamodules.plugins import plugins


@contextmanager
def without_torch() -> Iterator[None]:
    """Hide torch from spaCy, which would take seconds to import it and does not need it."""
    plugins()  # first, as one may need torch
    if "torch" in sys.modules:
        yield
        return
    sys.modules["torch"] = None  # type: ignore[assignment]  # makes `import torch` fail
    try:
        yield
    finally:
        del sys.modules["torch"]
