"""Writes the reference's commands and settings from the code. `make docs` runs it."""

import ast
import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from enum import EnumType
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints
from unittest.mock import patch

from typer.main import get_command

from jobs.cli import app
from jobs.presets import PRESETS, SYSTEMS
from jobs.sweep import main
from lightning_modules.settings import Marks, Settings, marks_of

REFERENCE = Path(__file__).parent / "reference"
MARK = "<!-- `make docs` writes the rest of this page from the code. -->\n"
_LIMITS = {"least": "from", "above": "above", "most": "to"}

_ROLES = {
    "weights": "Shapes the weights, or what they mean. A trained model keeps it.",
    "training": "Acts only in training.",
    "inference": "May change once a model is trained, as with `evaluate --set`.",
    "speed": "Changes no score, so a training resumes whatever it is set to.",
    "corpus": "Says how the corpus is read and scored.",
}


def pages() -> dict[Path, str]:
    """Each page as it should be: its own text up to the mark, and then the code's."""
    written = {REFERENCE / "commands.md": _commands(), REFERENCE / "settings.md": _settings()}
    return {
        page: "\n".join([page.read_text("utf-8").partition(MARK)[0] + MARK, *blocks])
        for page, blocks in written.items()
    }


def _commands() -> Iterator[str]:
    group: Any = get_command(app)
    for name, command in group.commands.items():
        yield f"## {name}\n\n{inspect.cleandoc(command.help)}\n"
        yield from _usage(f"corefgrid {name}", command)
    with patch("jobs.sweep.command.run_command") as run:
        main({"base": "spanbert-base-kbp", "large": "spanbert-large-kbp"}, {})
    yield "## Sweep scripts\n\nOnly `tune/spanbert_*.py` have `--size`.\n"
    yield from _usage("python tune/SCRIPT.py", get_command(run.call_args.args[0]))


def _usage(call: str, command: Any) -> Iterator[str]:
    shown = [parameter for parameter in command.params if not parameter.hidden]
    words = [
        _written(parameter) if parameter.required else f"[{_written(parameter)}]"
        for parameter in shown
        if parameter.required or parameter.param_type_name == "argument"
    ]
    yield f"```text\n{' '.join([call, *words])}\n```\n"
    if shown:
        yield _table(("argument or flag", "default", "meaning"), map(_parameter, shown))


def _written(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper())
    flag = str(parameter.opts[0])
    if parameter.is_flag:
        return flag
    kind = parameter.type_descriptor.annotation
    if isinstance(kind, EnumType) or get_origin(kind) is Literal:
        value = "|".join(get_args(kind) or kind)
    else:
        value = {int: "N", float: "X", Path: "PATH"}.get(kind, flag.lstrip("-").upper())
    return f"{flag} {parameter.metavar or value}"


def _parameter(parameter: Any) -> tuple[str, str, str]:
    names = ", ".join(map(_code, [_written(parameter), *parameter.opts[1:]]))
    default = getattr(parameter.default, "value", parameter.default)
    return names, "" if default is False else _code(default), parameter.help or ""


def _settings() -> Iterator[str]:
    yield "## All presets\n"
    names: dict[str, list[str]] = {}
    for name, recipe in PRESETS.items():
        names.setdefault(recipe.system.name, []).append(_code(name))
    yield _table(
        ("system", "presets"),
        ((f"[{system}](#{system}-settings)", ", ".join(own)) for system, own in names.items()),
    )
    yield "## Roles\n"
    yield _table(("role", "the setting"), _ROLES.items())
    yield "## Settings of every system\n"
    yield _fields(Settings)
    owners = {system.settings: name for name, system in SYSTEMS.items()}
    for name, system in SYSTEMS.items():
        base = next((kind for kind in system.settings.__mro__[1:] if kind in owners), Settings)
        yield f"## `{name}` settings\n"
        if base in owners:
            yield f"Those of [`{owners[base]}`](#{owners[base]}-settings), and these.\n"
        yield _fields(system.settings, inherited=_rows(base))
    yield "## Corpus settings\n"
    tasks = {system.task_name: system.task for system in SYSTEMS.values()}
    for name, task in sorted(tasks.items()):
        yield f"For the task `{name}`:\n"
        yield _fields(type(task.options))


def _fields(kind: type, inherited: Sequence[Sequence[str]] = ()) -> str:
    own = (row for row in _rows(kind) if row not in inherited)
    return _table(("key", "default", "values", "role", "meaning"), own)


def _rows(kind: type) -> list[tuple[str, ...]]:
    types, texts, marks = get_type_hints(kind), meanings(kind), marks_of(kind)
    return [
        (
            _code(spec.name),
            _code(spec.default),
            _values(marks[spec.name], types[spec.name]),
            marks[spec.name].role if issubclass(kind, Settings) else "corpus",
            texts[spec.name],
        )
        for spec in fields(kind)
    ]


def meanings(kind: type) -> dict[str, str]:
    """The docstring under each field. A field that only changes a default keeps its base's."""
    found = {}
    for base in reversed(kind.__mro__[:-1]):
        [definition] = ast.parse(inspect.getsource(base)).body
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = text
    if missing := [spec.name for spec in fields(kind) if spec.name not in found]:
        raise ValueError(f"{kind.__name__} needs a docstring under {', '.join(missing)}")
    return found


def _values(marks: Marks, kind: Any) -> str:
    limits = ((word, getattr(marks, key)) for key, word in _LIMITS.items())
    bounds = " ".join(f"{word} {limit:,}" for word, limit in limits if limit is not None)
    return ", ".join(map(_code, get_args(kind))) or bounds


def _code(value: Any) -> str:
    """As it is typed on a command line."""
    if value is None or value == "":
        return ""
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return f"`{value:g}`" if isinstance(value, float) else f"`{value}`"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) + " |\n"
        for row in (header, ["---"] * len(header), *rows)
    )


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
