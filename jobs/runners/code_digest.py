"""Digests of the source that decides a training's results. Ours is found without an import."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from datamodules.files.cache import digest

ROOT = Path(__file__).parents[2]
_LOOP = (
    "jobs.runners.loops",
    "jobs.runners.building",
    "jobs.runners.epochs",
    "jobs.runners.interventions",
)
_OURS = ("jobs", "lightning_modules", "datamodules")
_FOLLOWED = ("lightning_modules.", "datamodules.")
_BEHIND = {"corefgrid": "lightning_modules.span.resolver"}  # the model code that a plugin can reach
_INERT = ("datamodules.errors", "datamodules.files.storage", "lightning_modules.encoders.hub")
"""They word messages and find files. What the files hold is compared by other means."""


def code_digests(resolver: str) -> dict[str, str]:
    """By file: the training loop, a system's `module:Class`, and the model code they import."""
    digests, waiting = {}, [*_LOOP, resolver.partition(":")[0]]
    seen = {*waiting, *_INERT}
    while waiting:
        if path := _source(module := waiting.pop()):
            file = module.replace(".", "/") + ("/__init__.py" if path.stem == "__init__" else ".py")
            digests[file], imports = _read(path)
            waiting += imports - seen
            seen |= imports
    return dict(sorted(digests.items()))


def _source(module: str) -> Path | None:
    """A plugin lies outside our root."""
    top = module.partition(".")[0]
    stem = ROOT.joinpath(*module.split("."))
    if top not in _OURS and (spec := find_spec(module)) and spec.origin:
        return Path(spec.origin)
    return next(filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")), None)


@cache
def _read(path: Path) -> tuple[str, frozenset[str]]:
    tree = ast.parse(path.read_bytes())
    names = (_BEHIND.get(name, name) for name in _imports(tree))
    imports = frozenset(name for name in names if name.startswith(_FOLLOWED))
    if path.stem.endswith("settings"):  # fields are compared by value, so a new one is no change
        for kind in (node for node in tree.body if isinstance(node, ast.ClassDef)):
            kind.body = [node for node in kind.body if not isinstance(node, ast.AnnAssign)]
    return digest(_meaning(tree))[:12], imports


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{a.name}" for a in node.names if a.name.islower())


def _meaning(node: Any) -> Any:
    """Without docstrings, or the empty fields that `ast.dump` gains with each new Python."""
    if isinstance(node, ast.AST):
        parts = ((name, _meaning(value)) for name, value in ast.iter_fields(node))
        return [type(node).__name__, {name: part for name, part in parts if part != []}]
    if isinstance(node, list):
        return [_meaning(item) for item in node if not _is_docstring(item)]
    return [] if node is None else ascii(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
