"""The command that reproduces a table."""

import typer

app = typer.Typer()
