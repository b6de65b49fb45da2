"""What people see. Progress and messages go to standard error, results to standard output."""

import logging
import signal
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import progress
from rich.console import Console

from datamodules.errors import InputError
from jobs.events import Event, Progress, Report
from jobs.redaction import redacted

# Without markup, so that a user's text stays text.
results = Console(markup=False, highlight=False, emoji=False)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def run_command(command: Callable[[], None]) -> None:
    """Run a command line, turning bad input into one message and exit status 2."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logger = logging.getLogger("corefgrid")
    logger.handlers, logger.propagate = [handler], False
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that runs are ended either way
    try:
        try:
            command()
        finally:
            sys.excepthook = _print_crash  # afterwards, as typer sets its own
    except InputError as error:
        messages.print(redacted(f"error: {error}"))
        sys.exit(2)
    except OSError as error:
        if error.filename is None:
            raise
        messages.print(f"error: {error.filename}: {error.strerror}")
        sys.exit(2)


def _print_crash(*error: Any) -> None:
    """A library's message may hold an address with its password."""
    sys.stderr.write(redacted("".join(traceback.format_exception(*error))))


def progress_bar() -> progress.Progress:
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=messages,
        transient=True,
        disable=not messages.is_terminal,
    )


@contextmanager
def showing_progress(headline: Sequence[str] = ()) -> Iterator[Report]:
    """A bar for a job's steps, and a line for each of its epochs."""
    with progress_bar() as bar:
        task = bar.add_task("starting", total=None)

        def show(event: Event) -> None:
            if isinstance(event, Progress):
                bar.update(task, description=event.label, completed=event.done, total=event.total)
            else:
                line = f"epoch {event.number}  {summary(event.metrics, headline)}"
                messages.print(line + ("  (best)" if event.best else ""))

        yield show


def summary(metrics: Mapping[str, float], headline: Sequence[str]) -> str:
    names = ["train/loss", *(f"dev/{name}" for name in headline)]
    return "  ".join(f"{name} {metrics[name]:.4f}" for name in names if name in metrics)
