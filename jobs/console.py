"""Terminal output. Progress and messages go to standard error, results to standard output."""

import argparse
import logging
import shutil
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import progress
from rich.console import Console
from rich.text import Text

from datamodules.errors import InputError, printable
from datamodules.files.full_disk import no_room
from datamodules.files.storage import cache_folder, expanded
from jobs.events import Event, Progress, Report
from jobs.mlflow_environment import set_for_command
from jobs.redaction import redacted


class PlainConsole(Console):
    """A console that prints text literally: with no markup, and with escape codes spelt out."""

    def __init__(self, **options: Any) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, **options)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


class _WarningFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(f"warning: {super().format(record)}")


results = PlainConsole()
messages = PlainConsole(stderr=True, soft_wrap=True)


def say(text: str, *, aside: bool = False) -> None:
    """Print a line unwrapped. `aside` sends it to standard error, as `--json` needs."""
    (messages if aside else results).print(text, soft_wrap=True)


def run_command(command: Callable[[], None]) -> None:
    """Run a command line, turning bad input into one message and exit status 2."""
    handler = logging.StreamHandler()
    handler.setFormatter(_WarningFormatter())
    logger = logging.getLogger("corefgrid")
    logger.handlers, logger.propagate = [handler], False
    set_for_command()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that runs are ended either way
    try:
        try:
            command()
        finally:
            sys.excepthook = _print_crash  # afterwards, as typer sets its own
    except Exception as error:
        if (message := _explain(error)) is None:
            raise
        messages.print(redacted(f"error: {message}"))
        sys.exit(2)


def _explain(error: Exception) -> str | None:
    """The message for an error that the user can fix, or None for any other."""
    if isinstance(error, InputError):
        return str(error)
    if full := no_room(error):
        place = Path(full.filename or _fullest_folder()).absolute()
        folder = place if place.is_dir() else place.parent
        return f"{folder}: {full.strerror}; make room there, and run the same command again"
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return None


def _fullest_folder() -> Path:
    """The folder with the least free space among those that a command writes in.

    It is blamed for a full disk when the error names no file.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--out", default=".")
    parser.add_argument("--storage", default=".")
    flags = parser.parse_known_args()[0]
    places = map(expanded, (flags.out, flags.storage, cache_folder(), tempfile.gettempdir()))
    by_disk: dict[int, Path] = {}
    for place in filter(Path.is_dir, places):
        by_disk.setdefault(place.stat().st_dev, place)
    return min(by_disk.values(), key=lambda place: shutil.disk_usage(place).free)


def _print_crash(*error: Any) -> None:
    """Print a traceback without secrets, as a library's message may hold a password."""
    sys.stderr.write(printable(redacted("".join(traceback.format_exception(*error)))))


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
    """Show a bar for a job's steps, and a line for each of its epochs."""
    with progress_bar() as bar:
        task = bar.add_task("starting", total=None)

        def show(event: Event) -> None:
            if isinstance(event, Progress):
                bar.update(
                    task,
                    description=printable(event.label),
                    completed=event.done,
                    total=event.total,
                )
            else:
                line = f"epoch {event.number}  {summary(event.metrics, headline)}"
                messages.print(line + ("  (best)" if event.best else ""))
                if event.remark:
                    messages.print(event.remark)

        yield show


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def summary(metrics: Mapping[str, float], headline: Sequence[str]) -> str:
    names = ["train/loss", *(f"dev/{name}" for name in headline)]
    return "  ".join(f"{name} {metrics[name]:.4f}" for name in names if name in metrics)
