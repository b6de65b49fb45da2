"""The `corefgrid` command. A command imports what it needs when it runs, so `--help` is instant."""

import typer

from jobs.cli import (
    analyze,
    compare,
    control,
    corpus_tools,
    evaluate,
    perturb,
    predict,
    reproduce,
    train,
    weights,
)
from jobs.console import run_command

app = typer.Typer(
    help="Train, evaluate and sweep coreference models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (
    train,
    weights,
    evaluate,
    predict,
    corpus_tools,
    perturb,
    analyze,
    compare,
    reproduce,
    control,
):
    app.add_typer(commands.app)


def main() -> None:
    run_command(lambda: app(prog_name="corefgrid"))
