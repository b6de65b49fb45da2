"""What keeps the commands that need no model quick."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from datamodules.plugins import plugins


@contextmanager
def without_torch() -> Iterator[None]:
    """spaCy imports torch if it can, which takes seconds and does nothing for its tokeniser."""
    plugins()  # first, as one may need torch
    if "torch" in sys.modules:
        yield
        return
    sys.modules["torch"] = None  # type: ignore[assignment]  # makes `import torch` fail
    try:
        yield
    finally:
        del sys.modules["torch"]


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Documents hold no cycles, and the collector would scan them repeatedly."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
