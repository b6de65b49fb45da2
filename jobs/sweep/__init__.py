"""A grid search under Ray Tune. A script in `tune/` gives `main` its preset and its grid."""

from jobs.sweep.command import main

__all__ = ["main"]
